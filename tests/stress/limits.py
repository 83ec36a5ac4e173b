"""limits.py [WORD]: goes past each limit in docs/reference/limits.md, with capped resources."""

import gzip
import resource
import sys
import time
import zlib
from pathlib import Path

import pytest

from harness import DEFAULT_PYTHON, FIXTURES, VMPROF, Python, folded, report, run, write_script
from stacks import named_stacks, seconds_in

ENDINGS = [
    "vmprof",
    "prof",
    "folded",
    "pb.gz",
    "speedscope.json",
    "firefox.json",
    "callgrind",
    "html",
]
python = Python(DEFAULT_PYTHON)


def capped(*arguments, mib=256, **options):
    def cap():
        resource.setrlimit(resource.RLIMIT_DATA, (mib << 20, mib << 20))
        resource.setrlimit(resource.RLIMIT_CPU, (60, 60))

    return run(VMPROF, *arguments, preexec_fn=cap, timeout=600, **options)


def refusal(file):
    message = capped("report", file, status=1).stderr
    assert message.count("\n") == 1
    return message


def chunk(stored, expanded):
    body = b"\1" + bytes(8) + len(stored).to_bytes(3, "little") + expanded.to_bytes(3, "little")
    return b"\x89VMP\1" + zlib.crc32(body + stored).to_bytes(4, "little") + body + stored


def every_command(file, mib=256):
    """The CPU seconds that each takes."""
    seconds = {}
    commands = {ending: ["convert", file, "-o", f"out.{ending}"] for ending in ENDINGS}
    for name, command in {
        "report": ["report", file],
        "diff": ["diff", file, file],
        **commands,
    }.items():
        before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
        capped(*command, mib=mib)
        seconds[name] = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before
    return seconds


def try_input_size():
    lines = b"main;work 1\n" * 100_000
    with open("large.folded", "wb") as file:
        file.write(lines)
        file.truncate((2 << 30) + 1)
    Path("large.gz").write_bytes(gzip.compress(lines) * 1800)
    Path("large.vmprof").write_bytes(chunk(b"\3\0", (1 << 24) - 1) * 129)
    for name in ("large.folded", "large.gz", "large.vmprof"):
        assert "2 GiB" in refusal(name)
        Path(name).unlink()


def try_chunk_size():
    Path("in.vmprof").write_bytes(chunk(zlib.compress(bytes(100 << 20))[2:-4], (1 << 24) - 1))
    assert "does not expand as it says" in refusal("in.vmprof")


def try_input_depth():
    write_script(";".join(f"f{i}" for i in range(65_537)) + " 1000\n", "in.folded")
    assert "65536" in refusal("in.folded").replace(",", "")
    write_script(";".join(f"f{i}" for i in range(65_536)) + " 1000\n", "in.folded")
    every_command("in.folded")
    assert len(folded("out.vmprof")[0][0]) == len(folded("out.prof")[0][0]) == 65_536


def try_recorded_depth():
    for depth, root in ((8000, "<module>"), (9000, "<module>"), (1_100_000, "[truncated]")):
        script = write_script(f"""
            import sys
            from work import spin
            sys.setrecursionlimit({depth} + 100)
            def down(n): return down(n - 1) if n else spin(1)
            down({depth})
        """)
        python.record(script)
        deep = [frames for frames, _ in named_stacks() if "spin" in frames]
        assert deep
        for frames in deep:
            assert root in frames[:2]
            assert ("[truncated]" in frames) == (depth > 8192)


def try_names():
    code = "import work; n = 'é' * 100_000; exec(f'def {n}(): work.spin(0.1)\\n{n}()')"
    python.record("-c", code)
    longest = max((name for frames, _ in named_stacks() for name in frames), key=len)
    assert 4000 < len(longest.encode()) <= 4096
    write_script("main;" + "x" * 10_000_000 + " 1000\n", "in.folded")
    every_command("in.folded")


def try_labels():
    script = write_script("""
        import vmprof
        from work import spin
        try:
            with vmprof.labels(**{f"k{i}": "" for i in range(33)}): pass
        except ValueError as error:
            print(error)
        for request in range(300_000):
            with vmprof.labels(request=request): pass
        with vmprof.labels(request="last"):
            spin(0.2)
    """)
    assert "at most 32" in python.record(script).stdout
    assert seconds_in(named_stacks("out.vmprof", "--label", "request=[other]"), "spin") > 0.15


def try_tables():
    """The collector forgets what it has named, so functions that never recur fill no memory."""
    script = write_script("""
        import time
        def view():
            end = time.perf_counter() + 1.2e-4
            while time.perf_counter() < end: pass
        for line in range(1, 300_001):
            type(view)(view.__code__.replace(co_firstlineno=line), globals())()
            if line % 30_000 == 1:
                print(open("/proc/self/status").read().partition("RssAnon:")[2].split()[0])
    """)
    result = python.record(script, flags=["-p", "1e-4"], timeout=600)
    kib = [int(word) for word in result.stdout.split()]
    print("  KiB", *kib)
    assert max(kib) - kib[0] < 12 << 10


def try_threads():
    """Slots are reused, so only threads that live at once count. The system allows fewer."""
    script = write_script("""
        import threading
        from work import awkward
        awkward("run_threads", 40_000, 0.0, 0)
        threading.stack_size(1 << 17)
        gates = [threading.Lock() for _ in range(20_000)]
        for gate in gates:
            gate.acquire()
            threading.Thread(target=gate.acquire, daemon=True).start()
        awkward("run_threads", 1, 0.3, 0)
    """)
    python.record(script, timeout=600)
    assert seconds_in(named_stacks(), "work_in_thread") > 0.25
    assert len(report("out.vmprof", "--wall", "--idle", "--limit", 100_000)["threads"]) > 20_000


def try_tasks():
    script = write_script("""
        import asyncio
        async def main():
            await asyncio.gather(*(asyncio.sleep(5) for _ in range(100_000)))
        asyncio.run(main())
    """)
    python.record(script)
    assert report("out.vmprof")["state_seconds"]["awaiting"] == pytest.approx(500_000, rel=0.5)


def try_modules():
    script = write_script("""
        import _ctypes, ctypes, os, shutil, vmprof
        from work import awkward, fixture
        awkward("churn_memory", 0.0)
        shutil.copy(fixture("libawkward.so"), "0.so")
        for i in range(1, 17_000):
            os.rename(f"{i - 1}.so", f"{i}.so")
            library = _ctypes.dlopen(f"./{i}.so")
            vmprof.resolve_addr(_ctypes.dlsym(library, "work_for_ever"))
            _ctypes.dlclose(library)
        os.rename(f"{i}.so", "late.so")
        def late(): ctypes.CDLL("./late.so").count_errno_changes(ctypes.c_double(0.2))
        late()
        awkward("count_errno_changes", 0.2)
    """)
    python.record(script, timeout=600)
    assert seconds_in(named_stacks(), "late", "[generated code]") > 0.15
    assert seconds_in(named_stacks(), "awkward", "count_errno_changes") > 0.15


def try_source():
    for size, shown in ((15 << 20, True), (17 << 20, False)):
        loop = "for marker_of_source in range(5_000_000): pass\n"
        python.record(write_script(loop + ("#" * 1023 + "\n") * (size >> 10)))
        assert ("marker_of_source" in capped("report", "out.vmprof").stdout) == shown


def try_speedscope_order():
    for samples, entries in ((9_000, 9_000), (11_000, 2)):
        lines = [";".join([leaf] * 1000) + " 1000\n" for leaf in "ab"]
        write_script("".join(lines) * (samples // 2), "in.folded")
        capped("convert", "in.folded", "-o", "out.speedscope.json")
        weights = Path("out.speedscope.json").read_text().partition('"weights":[')[2]
        assert weights.partition("]")[0].count(",") + 1 == entries


def try_growth():
    """Ten times the input takes about ten times the time."""
    shapes = {
        "samples": lambda n: [f"samples={n * 300_000}", "stacks=2000"],
        "stacks": lambda n: [f"samples={n * 50_000}", f"stacks={n * 20_000}"],
        "threads": lambda n: [f"samples={n * 50_000}", f"threads={n * 5000}", f"labels={n * 5000}"],
        "processes": lambda n: [f"{key}={n * 3000}" for key in ("samples", "threads", "processes")],
    }
    worst = 0
    for name, shape in shapes.items():
        times = []
        for scale in (1, 10):
            run(FIXTURES / "synthesize", "in.vmprof", *shape(scale), "waits=1")
            times.append(every_command("in.vmprof", mib=1024))
        ratios = {key: times[1][key] / max(times[0][key], 0.03) for key in times[0]}
        print(" ", name, *(f"{key} {times[1][key]:.1f} s, x{ratios[key]:.0f};" for key in ratios))
        worst = max(worst, *ratios.values())
    assert worst < 30  # caches make it somewhat more; a square would make it 100


for name, attempt in list(globals().items()):
    if name.startswith("try_") and "".join(sys.argv[1:]) in name:
        start = time.monotonic()
        attempt()
        print(f"{name[4:]}: as stated, in {time.monotonic() - start:.1f} s", flush=True)
