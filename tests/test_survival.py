"""A profile survives its program, and a program survives its profiler's failure."""

import os
import signal
import subprocess
from pathlib import Path

import pytest

from harness import ENVIRONMENT, FIXTURES, VMPROF, report, run, vmprof, write_script
from stacks import named_stacks, seconds_in

ENDINGS = {
    "_exit": ("os._exit(3)", 3, True),
    "exception": ("1 / 0", 1, True),
    "ctrl-c": ("signal.raise_signal(signal.SIGINT)", -signal.SIGINT, True),
    "crash": ("ctypes.string_at(8)", -signal.SIGSEGV, False),
    "kill": ("os.kill(os.getpid(), signal.SIGKILL)", -signal.SIGKILL, False),
}


@pytest.mark.parametrize("ending", ENDINGS)
@pytest.mark.parametrize("launcher", ["command", "function"])
def test_however_it_ends(python, ending, launcher):
    code, status, complete = ENDINGS[ending]
    script = write_script(f"""
        import ctypes, os, signal, sys, zlib
        def compress():
            data, end = os.urandom(100_000), __import__("time").thread_time() + 1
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
    assert seconds_in(named_stacks(), "compress", "deflate") > (0.85 if complete else 0.55)


def test_a_full_disk_is_reported_once_and_the_program_runs_on(python):
    script = write_script("""
        import resource, signal
        from work import spin
        resource.setrlimit(resource.RLIMIT_FSIZE, (300, 300))
        signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
        spin(1)
        print("done")
    """)
    result = python.record(script)
    assert result.stdout == "done\n"
    assert result.stderr.count("\n") == 1
    assert "cannot write" in result.stderr
    assert "runs on" in result.stderr


def test_a_deleted_output_harms_nothing(python):
    code = "import os, work; os.unlink('out.vmprof'); work.spin(0.4); print('done')"
    assert python.record("-c", code).stdout == "done\n"


def test_an_output_that_no_one_reads_neither_stalls_the_program_nor_its_exit(python):
    script = write_script("""
        import fcntl, os, vmprof
        from work import spin
        reader, writer = os.pipe()
        os.write(writer, bytes(fcntl.fcntl(writer, fcntl.F_GETPIPE_SZ)))
        vmprof.enable(writer)
        spin(0.5)
        print("done")
    """)
    assert python(script, timeout=30).stdout == "done\n"


def test_without_a_clock_it_says_so_and_counts_the_loss(python):
    command = [FIXTURES / "forbid", "timer_create,perf_event_open", *python.recorder()]
    result = run(*command, python.executable, "-c", "import work; work.spin(0.5); print('done')")
    assert result.stdout == "done\n"
    assert result.stderr.count("refused a thread its clock") == 1
    assert report("out.vmprof")["lost"] > 50


def test_without_the_calls_that_read_sleeping_threads(python):
    command = [FIXTURES / "forbid", "process_vm_readv,get_robust_list", *python.recorder()]
    script = write_script("""
        import time, work
        def nap(): time.sleep(0.3)
        work.spin(0.3)
        nap()
    """)
    run(*command, python.executable, script)
    assert seconds_in(named_stacks(), "spin") > 0.25
    assert seconds_in(named_stacks("out.vmprof", "--wall"), "<module>", "nap") > 0.2


def test_without_memory_it_refuses_and_keeps_the_old_file(python):
    script = write_script("""
        import resource, vmprof, vmprof._capture, _vmprof
        recording = vmprof.record("out.vmprof")
        size = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
        resource.setrlimit(resource.RLIMIT_AS, (size + (4 << 20), -1))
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
    assert seconds_in(named_stacks(), "spin") == pytest.approx(0.6, abs=0.06)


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
    assert report("out.vmprof")["cpu_seconds"] > 0.25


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
