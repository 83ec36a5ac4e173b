"""A profile survives its program, and a program survives its profiler's failure."""

import itertools
import os
import signal
import subprocess
from pathlib import Path

import pytest

from chance import about, at_least
from harness import (
    ENVIRONMENT,
    FIXTURES,
    VMPROF,
    WINDOWS,
    forbidding,
    report,
    run,
    vmprof,
    write_script,
)
from stacks import named_stacks, seconds_in

ENDINGS = {
    "_exit": ("os._exit(3)", 3, True),
    "exception": ("1 / 0", 1, True),
    "ctrl-c": ("signal.raise_signal(signal.SIGINT)", -signal.SIGINT, True),
    "crash": ("ctypes.string_at(8)", -signal.SIGSEGV, False),
    "kill": ("os.kill(os.getpid(), signal.SIGKILL)", -signal.SIGKILL, False),
}
if WINDOWS:  # Wine passes on the last byte of a status
    ENDINGS["ctrl-c"] = (ENDINGS["ctrl-c"][0], 0xC000013A & 0xFF, True)
    ENDINGS["crash"] = ("import faulthandler; faulthandler._raise_exception(0xC0000005)", 5, False)
    ENDINGS["kill"] = ("os.kill(os.getpid(), 9)", 9, False)


@pytest.mark.parametrize("ending", ENDINGS)
@pytest.mark.parametrize("launcher", ["command", "function"])
def test_however_it_ends(python, ending, launcher):
    code, status, complete = ENDINGS[ending]
    script = write_script(f"""
        import ctypes, os, signal, sys, zlib
        def compress():
            data, end = os.urandom(500_000), __import__("time").thread_time() + 1
            while __import__("time").thread_time() < end:
                zlib.compress(data)
        if sys.argv[1] == "function":
            import vmprof
            vmprof.record("out.vmprof").__enter__()
        compress()
        {code}
    """)
    (python.record if launcher == "command" else python)(script, launcher, status=status)
    assert report("out.vmprof")["complete"] == complete
    # The last 0.45 s may not have been written yet.
    assert seconds_in(named_stacks(), "compress", "deflate") > at_least(1 if complete else 0.55)


def test_a_full_disk_is_reported_once_and_the_program_runs_on(python):
    script = write_script("""
        import signal
        from work import spin
        signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
        spin(1)
        print("done")
    """)
    limited = ["sh", "-c", 'ulimit -S -f 1; exec "$@"', "sh"]
    result = run(*limited, *python.recorder(), python.executable, script)
    assert result.stdout == "done\n"
    assert result.stderr.count("\n") == 1
    assert "cannot write" in result.stderr
    assert "runs on" in result.stderr
    assert not report("out.vmprof")["complete"]


@pytest.mark.parametrize("seconds", [0, 1])
def test_a_full_disk_is_no_exception_at_the_end_of_a_block(python, seconds):
    script = write_script(f"""
        import resource, vmprof, work
        resource.setrlimit(resource.RLIMIT_FSIZE, (10, 10))
        with vmprof.record("out.vmprof"):
            work.spin({seconds})
        print("done")
    """)
    result = python(script)
    assert result.stdout == "done\n"
    assert result.stderr.count("\n") == 1
    assert "cannot write" in result.stderr


def test_a_deleted_output_harms_nothing(python):
    code = "import os, work; os.unlink('out.vmprof'); work.spin(0.4); print('done')"
    result = python.record("-c", code)
    assert result.stdout == "done\n"
    assert result.stderr == "vmprof: out.vmprof was moved or removed during the run\n"


def test_an_output_that_no_one_reads_neither_stalls_the_program_nor_its_exit(python):
    script = write_script("""
        import contextlib, os, vmprof
        from work import spin
        reader, writer = os.pipe()
        os.set_blocking(writer, False)
        with contextlib.suppress(OSError):  # until it is full
            while os.write(writer, bytes(512)): pass
        os.set_blocking(writer, True)
        vmprof.enable(writer)
        spin(0.5)
        print("done")
    """)
    assert python(script, timeout=30).stdout == "done\n"


def test_a_slow_output_delays_samples_and_not_the_program(python):
    script = write_script("""
        import fcntl, os, threading, vmprof
        from work import spin
        os.mkfifo("slow.vmprof")
        reader = os.open("slow.vmprof", os.O_RDONLY | os.O_NONBLOCK)
        with open("slow.vmprof", "wb", buffering=0) as filler:
            stuffing = filler.write(bytes(fcntl.fcntl(filler, fcntl.F_GETPIPE_SZ)))
        def copy():
            os.set_blocking(reader, True)
            with open(reader, "rb") as pipe, open("out.vmprof", "wb") as file:
                file.write(pipe.read()[stuffing:])
        def while_stalled(): spin(0.5)
        with vmprof.record("slow.vmprof"):
            while_stalled()
            threading.Thread(target=copy).start()
    """)
    python(script, timeout=60)
    assert report("out.vmprof")["complete"]
    assert seconds_in(named_stacks(), "while_stalled") == about(0.5)


def test_a_reader_that_goes_away_sends_the_program_no_sigpipe(python):
    script = write_script("""
        import os, signal, vmprof
        from work import spin
        signal.signal(signal.SIGPIPE, signal.SIG_DFL)
        reader, writer = os.pipe()
        vmprof.enable(writer)
        os.close(reader)
        spin(0.3)
        print("done")
    """)
    assert python(script, timeout=30).stdout == "done\n"


@pytest.mark.parametrize("denied", [None, pytest.param("perf_event_open", id="without perf")])
@pytest.mark.parametrize("limit", ["MEMLOCK, (0, 0)", "NOFILE, (3, 3)", "SIGPENDING, (0, 0)"])
def test_with_a_resource_used_up_all_time_is_sampled_or_counted_as_lost(python, limit, denied):
    script = write_script(f"""
        import resource, threading
        from work import spin
        resource.setrlimit(resource.RLIMIT_{limit})
        threads = [threading.Thread(target=spin, args=(0.12,)) for _ in range(4)]
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()
        print("done")
    """)
    command = [*forbidding(denied), *python.recorder(), python.executable, script]
    assert run(*command).stdout == "done\n"
    summary = report("out.vmprof")
    assert summary["complete"]
    lost_seconds = summary["lost"] * summary["period_seconds"]
    assert seconds_in(named_stacks(), "spin") + lost_seconds > at_least(4 * 0.12)


def test_without_proc(python):
    hidden = ["unshare", "-rm", "sh", "-c", 'mount -t tmpfs none /proc && exec "$@"', "sh"]
    if run(*hidden, "true", status=None).returncode:
        pytest.skip("mount namespaces are denied here")
    script = write_script("""
        import threading
        from work import spin
        def worker(): spin(0.15)
        threading.Thread(target=worker).start()
        spin(0.15)
    """)
    # The loader itself needs /proc to find a library that lies beside the program.
    libraries = os.pathsep.join([str(VMPROF.parent), f"{Path(python.executable).parent}/../lib"])
    for launcher in (python.recorder(), []):
        module = [] if launcher else ["-m", "vmprof", "-o", "out.vmprof"]
        command = [*launcher, python.executable, *module, script]
        run(*hidden, *command, env={"LD_LIBRARY_PATH": libraries})
        assert seconds_in(named_stacks(), "spin") > at_least(0.3)
        os.unlink("out.vmprof")


def short_of_memory(*command, step, refusals=10**9):
    """Runs a command again and again, and lets it have a few more allocations each time."""
    for allowed in itertools.count(1, step):
        Path("refused").unlink(missing_ok=True)
        scarcity = {"LD_PRELOAD": str(FIXTURES / "libscarce.so"), "SCARCE_AT": str(allowed)}
        result = run(*command, status=None, env={**scarcity, "SCARCE_FOR": str(refusals)})
        if not Path("refused").exists():
            assert allowed > 3 * step
            return
        yield result


def test_a_collector_that_runs_out_of_memory_leaves_the_program_and_the_file_sound(python):
    script = write_script("""
        import contextlib, resource, vmprof
        from work import spin
        resource.setrlimit(resource.RLIMIT_FSIZE, (10**6, 10**6))  # which keeps it on a thread
        with contextlib.suppress(MemoryError), vmprof.record("out.vmprof"), vmprof.labels(a="b"):
            spin(0.02)
        print("done")
    """)
    Path("out.vmprof").touch()
    for result in short_of_memory(python.executable, script, step=11):
        assert (result.returncode, result.stdout) == (0, "done\n")
        report("out.vmprof")


@pytest.mark.parametrize("format", ["vmprof", "classic", "folded", "pprof", "callgrind"])
def test_a_conversion_that_runs_out_of_memory_says_so_and_keeps_the_old_file(format):
    write_script("main (a.py:1);f (libf.so) 5000\n", "in.folded")
    write_script("old", "out")
    for result in short_of_memory(
        VMPROF, "convert", "in.folded", "-f", format, "-o", "out", step=1
    ):
        if result.returncode:
            assert "memory" in result.stderr
            assert Path("out").read_text() == "old"
        else:
            assert Path("out").stat().st_size > 30
            write_script("old", "out")


@pytest.mark.parametrize(
    "command", [["report"], ["diff", "in.folded"], ["convert", "-f", "html", "-o", "-"]]
)
def test_one_refused_allocation_never_leaves_text_out_unnoticed(command):
    write_script("main (a.py:1);f (libf.so) 5000\n", "in.folded")
    whole = run(VMPROF, *command, "in.folded").stdout
    for result in short_of_memory(VMPROF, *command, "in.folded", step=1, refusals=1):
        assert "memory" in result.stderr if result.returncode else result.stdout == whole


def test_without_a_clock_it_says_so_and_counts_the_loss(python):
    command = [FIXTURES / "forbid", "timer_create,perf_event_open", *python.recorder()]
    result = run(*command, python.executable, "-c", "import work; work.spin(0.5); print('done')")
    assert result.stdout == "done\n"
    assert result.stderr.count("refused a thread its clock") == 1
    summary = report("out.vmprof")
    assert summary["lost"] * summary["period_seconds"] > at_least(0.5)


def test_without_the_calls_that_read_sleeping_threads(python):
    command = [FIXTURES / "forbid", "process_vm_readv,get_robust_list", *python.recorder()]
    script = write_script("""
        import time, work
        def nap(): time.sleep(0.3)
        work.spin(0.3)
        nap()
    """)
    run(*command, python.executable, script)
    assert seconds_in(named_stacks(), "spin") > at_least(0.3)
    assert seconds_in(named_stacks("out.vmprof", "--wall"), "<module>", "nap") > at_least(0.3)


def test_without_memory_it_refuses_and_keeps_the_old_file(python):
    script = write_script("""
        import resource, vmprof, vmprof._capture, _vmprof
        recording = vmprof.record("out.vmprof")
        size = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
        resource.setrlimit(resource.RLIMIT_AS, (size + (1 << 20), -1))
        try:
            recording.__enter__()
        except MemoryError:
            print(vmprof.is_enabled(), open("out.vmprof").read())
    """)
    write_script("old", "out.vmprof")
    assert python(script).stdout == "False old\n"


def test_being_stopped_and_continued(python):
    code = "import os, work; print(os.getpid(), flush=True); work.spin(0.6)"
    command = [*map(str, python.recorder()), python.executable, "-c", code]
    with subprocess.Popen(command, env=ENVIRONMENT, stdout=subprocess.PIPE) as process:
        pid = int(process.stdout.readline())
        os.kill(pid, signal.SIGSTOP)
        with pytest.raises(subprocess.TimeoutExpired):
            process.wait(0.5)
        os.kill(pid, signal.SIGCONT)
        assert process.wait(60) == 0
    assert seconds_in(named_stacks(), "spin") == about(0.6)


def test_a_library_replaced_on_disk_gives_no_wrong_name(python):
    script = write_script("""
        import ctypes, os, shutil
        from work import fixture
        shutil.copy(fixture("libawkward.so"), "libmine.so")
        library = ctypes.CDLL("./libmine.so")
        shutil.copy(fixture("libstepper.so"), "new.so")
        os.rename("new.so", "libmine.so")
        library.count_errno_changes(ctypes.c_double(0.3))
    """)
    python.record(script)
    assert "step" not in vmprof("convert", "out.vmprof", "-f", "folded", "-o", "-").stdout
    assert report("out.vmprof")["cpu_seconds"] > at_least(0.3)


def test_a_conversion_that_is_killed_leaves_only_the_old_file():
    try:
        os.close(os.open(".", os.O_TMPFILE | os.O_WRONLY))
    except OSError:
        pytest.skip("this file system has no nameless files")
    write_script("".join(f"main;f{i} {i}\n" for i in range(1000)), "in.folded")
    write_script("old", "out.folded")
    limit = ["sh", "-c", 'ulimit -c 0; ulimit -f 1; exec "$@"', "sh"]
    run(*limit, VMPROF, "convert", "in.folded", "-o", "out.folded", status=-signal.SIGXFSZ)
    assert sorted(os.listdir()) == ["in.folded", "out.folded"]
    assert Path("out.folded").read_text() == "old"
