"""What recording a Python program costs beside its running time, which twins.py measures.

python bench/cost.py [handler] [peers] [programs] [fork] [start] [memory] [address_space]
"""

import json
import time
from pathlib import Path

import twins
from measuring import HERE, interleaved, library, print_table, run_parts, show, usage
from profilers import CLASSIC, FLOOR, KILOHERTZ, NOTHING, OURS, PEERS, measure_gaps, ours
from turns import Subject

from harness import DEFAULT_PYTHON, PROGRAMS, report, run
from stacks import impossible_among

ORDINARY = HERE / "programs" / "ordinary.py"
SPIN = HERE / "programs" / "spin.py"
PYTHON_ONLY = ours("vmprof-next, no native frames", "--no-native")


def handler() -> None:
    """How much longer an interrupt takes than with an empty handler, under so many frames."""
    for depth, targets in {30: {PYTHON_ONLY: 2, OURS: 5}, 300: {OURS: 0}, 3000: {OURS: 0}}.items():
        spin = [DEFAULT_PYTHON, SPIN, library("gaps"), depth, 1]
        found = measure_gaps([FLOOR, *targets], lambda _, spin=spin: spin, KILOHERTZ, 9)
        floor = found[FLOOR]["interrupt"] * 1e6
        show(f"an empty handler's interrupt, {depth} frames", f"{floor:.1f} µs")
        for profiler, most in targets.items():
            added = found[profiler]["interrupt"] * 1e6 - floor
            target = (f"{most} µs", added <= most) if most else ()
            show(f"  added by {profiler.name}", f"{added:.1f} µs", *target)


def from_program(frames: list[str]) -> list[str]:
    """Without the frames of a peer's launcher, or native ones, which not every peer tells apart."""
    return [frame for frame in frames if "call_graph.py:" in frame]


def peers() -> None:
    graph, seconds = PROGRAMS / "call_graph.py", 4
    possible = json.loads(run(DEFAULT_PYTHON, graph, "list").stdout)["stacks"]
    rows = [("asked for 1 kHz", "Hz", "impossible")]
    for profiler in OURS, *PEERS:
        start = time.perf_counter()
        profiler.run(profiler.python, graph, "run", seconds)
        sampled_seconds = time.perf_counter() - start if profiler.by_wall_clock else seconds
        stacks = [(from_program(frames), n) for frames, n in profiler.recording().stacks]
        impossible, samples = impossible_among(stacks, possible)
        share = sum(impossible.values()) / samples
        rows.append((profiler.name, f"{samples / sampled_seconds:.0f}", f"{share:.1%}"))
    print_table(rows)


def programs() -> None:
    """The rate that three seconds of each get when 1 kHz is asked, and the size of their file."""
    rows = [("", "Hz", "covered", "bytes a sample", "vmprof's")]
    for work in "syntax", "wrap", "sqlite", "numpy", "asyncio", "pool":
        for profiler in OURS, CLASSIC:
            profiler.run(DEFAULT_PYTHON, ORDINARY, work, 3)
        summary = report(OURS.output)
        sizes = [p.output.stat().st_size / report(p.output)["samples"] for p in (OURS, CLASSIC)]
        rows.append(
            (
                work,
                f"{summary['rate_hz']:.0f}",
                f"{summary['cpu_seconds'] / summary['os_cpu_seconds']:.1%}",
                *(f"{size:.1f}" for size in sizes),
            )
        )
    print_table(rows)
    OURS.run(DEFAULT_PYTHON, SPIN, library("gaps"), 30, 5)
    size = OURS.output.stat().st_size / report(OURS.output)["samples"]
    show("bytes a sample, steady loop", f"{size:.1f}", "12", size <= 12)


def fork() -> None:
    """These twins have done no other work, which would make them larger and their forks slower."""
    targets = {"fork": 1.3, "run_true": 1.5, "new_thread": None}
    costs = twins.measure(Subject(OURS, warm_up_seconds=0), list(targets))
    for kind, most in targets.items():
        ratio = 1 + costs[kind].slowdown
        target = (f"{most} times", ratio <= most) if most else ()
        show(f"{kind}, against a plain Python", f"{ratio:.2f} times", *target)
        show("  with the profiler's CPU time", f"{1 + costs[kind].total:.2f} times")


START = """
import sys, time
{imports}
start = time.perf_counter()
import vmprof
with vmprof.record("start.vmprof"):
    pass
print(time.perf_counter() - start)
"""


def start() -> None:
    for imports in "pass", "import numpy":
        Path("start.py").write_text(imports)
        inside = interleaved(
            {
                0: lambda i=imports: {
                    "s": float(run(DEFAULT_PYTHON, "-c", START.format(imports=i)).stdout)
                }
            },
            15,
        )[0]["s"]
        show(
            f"import, start, stop after `{imports}`",
            f"{inside * 1e3:.1f} ms",
            "20 ms",
            inside <= 0.02,
        )
        commands = {
            "python": [DEFAULT_PYTHON, "start.py"],
            "record": OURS.command(DEFAULT_PYTHON, "start.py"),
            "python -m vmprof": [DEFAULT_PYTHON, "-m", "vmprof", "-o", "m.vmprof", "start.py"],
            "the original's -m vmprof": CLASSIC.command(DEFAULT_PYTHON, "start.py"),
        }
        found = interleaved({n: lambda c=c: usage(*c)._asdict() for n, c in commands.items()}, 15)
        plain = found.pop("python")["wall_seconds"]
        for name, figures in found.items():
            added = figures["wall_seconds"] - plain
            target = ("40 ms", added <= 0.04) if name == "record" else ()
            show(f"added by {name} to `{imports}`", f"{added * 1e3:.1f} ms", *target)


THREADS = """
import threading, time
def work():
    end = time.thread_time() + 0.01
    while time.thread_time() < end:
        pass
    done.wait()
done = threading.Barrier({count})
for _ in range({count}):
    threading.Thread(target=work).start()
"""


def memory() -> None:
    def added(*arguments: object) -> float:
        """Peak resident MiB. The launcher, which is smaller than the program, is not in it."""
        plain, recorded = (usage(*p.command(DEFAULT_PYTHON, *arguments)) for p in (NOTHING, OURS))
        return recorded.mebibytes - plain.mebibytes

    for work, seconds in ("wrap", 1), ("syntax", 1), ("syntax", 15), ("numpy", 1):
        size = added(ORDINARY, work, seconds)
        show(f"memory added to {seconds} s of {work}", f"{size:.1f} MiB", "8 MiB", size <= 8)
    each = (added("-c", THREADS.format(count=301)) - added("-c", THREADS.format(count=1))) / 300
    show("memory added for a thread", f"{each * 1024:.0f} KiB", "128 KiB", each <= 1 / 8)


ADDRESS_SPACE = """
import time
while time.thread_time() < 0.5:
    pass
print(open("/proc/self/status").read().partition("VmPeak:")[2].split()[0])
"""


def address_space() -> None:
    """The peak is what `ulimit -v` must allow, so it is also taken under such a limit."""

    def peak(command: list[str]) -> float:
        return int(run(*command, status=None).stdout) / 1024

    program = [DEFAULT_PYTHON, "-c", ADDRESS_SPACE]
    plain = peak(program)
    added = peak(OURS.command(*program, period=None)) - plain
    show("address space added", f"{added:.1f} MiB", "16 MiB", added <= 16)
    limit = ["prlimit", f"--as={int(plain + 16) << 20}"]
    added = peak(OURS.command(*limit, *program, period=None)) - plain
    show("the same, under a limit that leaves 16 MiB", f"{added:.1f} MiB")
    show("  samples under that limit", str(report(OURS.output)["samples"]))


if __name__ == "__main__":
    run_parts(handler, peers, programs, fork, start, memory, address_space)
