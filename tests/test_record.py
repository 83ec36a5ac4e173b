"""`vmprof record`, as if it were not there."""

import os
import re
import shutil
import signal
import subprocess
import time
from pathlib import Path

import pytest

from chance import about, at_least
from harness import (
    BUILD,
    ENVIRONMENT,
    FIXTURES,
    POSIX,
    QEMU,
    ROOT,
    WINDOWS,
    report,
    run,
    vmprof,
    write_script,
)
from stacks import named_stacks, seconds_in

INTROSPECTION = """
    import pickle, sys
    class Own: pass
    print(__name__, sys.argv, sys.path, sys.flags, sorted(sys.modules), sorted(globals()))
    print(type(pickle.loads(pickle.dumps(Own()))), sys.gettrace(), sys.getprofile(), input())
    print("to stderr", file=sys.stderr)
    raise SystemExit(42)
"""


@pytest.mark.parametrize("flags", [[], ["-I", "-S"]])
def test_the_program_sees_what_plain_python_gives_it(each_python, flags):
    arguments = [*flags, write_script(INTROSPECTION), "-o", "two words", "--"]
    plain = each_python(*arguments, input="typed\n", status=42)
    recorded = each_python.record(*arguments, input="typed\n", status=42)
    assert (recorded.stdout, recorded.stderr) == (plain.stdout, plain.stderr)


def test_a_virtual_environment_needs_nothing_installed(python):
    own_python = python.make_environment("env")
    code = "def own():\n for _ in range(5_000_000): pass\nown()"
    vmprof("record", "--", own_python, "-c", code, env={"PYTHONPATH": ""})
    assert seconds_in(named_stacks("profile.vmprof"), "own") > 0


def test_the_command_needs_no_extension_module(python):
    installed = Path("a folder [1]")
    shutil.copytree(BUILD / "python/vmprof", installed, ignore=shutil.ignore_patterns("_*"))
    command = [python.executable, "-c", "import work; work.spin(0.1); print('ran')"]
    result = run(installed / "vmprof", "record", "--", *command)
    assert (result.stdout, result.stderr) == ("ran\n", "")
    assert seconds_in(named_stacks("profile.vmprof"), "spin") > at_least(0.1)


COUNTS_SIGNALS = """
    import signal, sys, time
    got = []
    signal.signal(int(sys.argv[1]), lambda *_: got.append(1))
    print("ready", flush=True)
    while not got:
        time.sleep(0.01)
    time.sleep(0.3)
    print(len(got))
"""


def start(python, *arguments):
    command = [*map(str, [*python.recorder(), python.executable, *arguments])]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    return subprocess.Popen(command, env=ENVIRONMENT, text=True, start_new_session=True, **pipes)


@pytest.mark.parametrize("send", [os.kill, os.killpg])
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGUSR1])
def test_a_signal_reaches_the_command_once(python, send, number):
    with start(python, write_script(COUNTS_SIGNALS), int(number)) as process:
        assert process.stdout.readline() == "ready\n"
        send(process.pid, number)
        assert process.communicate(timeout=60)[0] == "1\n"
    assert process.returncode == 0


def test_killing_the_launcher_kills_the_command(python):
    with start(python, "-c", "import time; print(flush=True); time.sleep(100)") as process:
        assert process.stdout.readline() == "\n"
        process.kill()
        started = time.monotonic()
        assert process.stdout.read() == ""
        assert time.monotonic() - started < 50


@pytest.mark.parametrize(
    ("arguments", "status", "cause"),
    [
        (["-p", "1", "--", "true"], 2, "period"),
        (["-p", "1e-7", "--", "true"], 2, "period"),
        (["-p", "nan", "--", "true"], 2, "period"),
        (["-p", "soon", "--", "true"], 2, "period"),
        ([], 2, "needs a command"),
        (["--", "no-such-command"], 127, "no-such-command"),
        (["--", "/etc/passwd"], 126, "Permission denied"),
        (["--", FIXTURES / "static_program"], 0, "statically linked"),
    ],
)
@pytest.mark.parametrize("output", ["old.vmprof", "old.folded"])
def test_bad_input_gets_one_line_and_loses_nothing(arguments, status, cause, output):
    for name in ("old.vmprof", "old.folded"):
        Path(name).write_text("precious")
    result = vmprof("record", "-o", output, *arguments, status=status)
    assert cause in result.stderr
    assert result.stderr.count("\n") == 1
    assert {path.name: path.read_text() for path in Path().iterdir()} == {
        "old.vmprof": "precious",
        "old.folded": "precious",
    }


def test_a_missing_script_leaves_the_old_profile(python):
    Path("out.vmprof").write_text("precious")
    assert "left as it was" in python.record("missing.py", status=2).stderr
    assert os.listdir() == ["out.vmprof"]
    assert Path("out.vmprof").read_text() == "precious"


@pytest.mark.parametrize("output", ["nowhere/out.vmprof", "nowhere/out.folded", "."])
def test_an_unwritable_output_is_refused_before_the_run(output):
    result = vmprof("record", "-o", output, "--", "echo", "ran", status=1)
    assert result.stdout == ""
    assert f"cannot write {output}" in result.stderr


@pytest.mark.core
def test_a_second_run_replaces_the_first(python):
    python.record("-c", "import work\ndef first(): work.spin(0.05)\nfirst()")
    # Too long for a false start. Wine may forget a process's CPU time as it ends.
    second = f"import work\ndef second(): work.spin({2.1 if WINDOWS else 0.3})\nsecond(); 1 / 0"
    python.record("-c", second, status=1)
    assert os.listdir() == ["out.vmprof"]
    stacks = named_stacks()
    assert seconds_in(stacks, "first") == 0 < seconds_in(stacks, "second")


@pytest.mark.core
def test_other_formats_and_the_summary(python):
    command = ["-c", "import work; work.spin(0.1)"]
    assert "spin" in python.record(*command, output="out.folded", flags=["-s"]).stdout
    assert "spin (" in Path("out.folded").read_text()
    assert "spin" in vmprof("record", "--summary", "--", python.executable, *command).stdout
    assert os.listdir() == ["out.folded"]


@pytest.mark.parametrize("method", ["fork", "spawn", "forkserver"])
def test_children_land_in_the_one_file(python, method):
    script = write_script(f"""
        import multiprocessing, subprocess, sys
        from work import spin
        def in_pool(_): spin(0.1)
        if __name__ == "__main__":
            with multiprocessing.get_context("{method}").Pool(2) as pool:
                pool.map(in_pool, range(4))
                pool.close()
                pool.join()
            subprocess.run(f'"{{sys.executable}}" child.py && cd .', shell=True, check=True)
    """)
    write_script("import work\ndef in_shell(): work.spin(0.1)\nin_shell()", "child.py")
    python.record(script)
    stacks = named_stacks()
    assert seconds_in(stacks, "in_pool") == about(0.4)
    assert seconds_in(stacks, "in_shell") == about(0.1)


@pytest.mark.skipif(bool(WINDOWS or POSIX or QEMU), reason="needs Linux itself")
@pytest.mark.parametrize("method", ["fork", "spawn", "forkserver"])
def test_a_pool_that_terminates_its_workers_is_complete(python, method):
    script = write_script(f"""
        import multiprocessing, os, time
        from work import spin
        def in_pool(_): spin(0.1)
        def rest(mark): os.mkdir(mark), time.sleep(60)
        if __name__ == "__main__":
            with multiprocessing.get_context("{method}").Pool(2) as pool:
                pool.map(in_pool, range(2), 1)
                marks = [f"{{os.getpid()}}-{{n}}" for n in range(2)]
                pool.map_async(rest, marks, 1)
                while not all(map(os.path.exists, marks)): time.sleep(0.01)
                workers = multiprocessing.active_children()
            print(*(worker.exitcode for worker in workers))
    """)
    assert python.record(script).stdout == python(script).stdout
    summary = report("out.vmprof")
    assert summary["complete"], summary["trust"]
    assert "<string>" not in str(summary["findings"])
    assert "killed" not in [finding["id"] for finding in summary["findings"]]
    assert seconds_in(named_stacks(), "in_pool") == about(0.2)


@pytest.mark.skipif(WINDOWS, reason="Windows has no signals")
def test_a_child_that_handles_sigterm_gets_it_once_and_from_its_parent(python):
    script = write_script("""
        import os, signal
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTERM])
        if child := os.fork():
            os.kill(child, signal.SIGTERM)
            os.wait()
        else:
            print(signal.sigwaitinfo([signal.SIGTERM]).si_pid == os.getppid())
            print(signal.sigtimedwait([signal.SIGTERM], 0.1))
    """)
    assert python.record(script).stdout == "True\nNone\n"


@pytest.mark.skipif(not (WINDOWS or POSIX), reason="Linux can attach")
@pytest.mark.parametrize("command", ["attach", "dump", "top", "attachable"])
def test_a_port_that_cannot_attach_says_so(command):
    assert "works only on Linux" in vmprof(command, 1234, status=None).stderr


@pytest.mark.skipif(WINDOWS, reason="needs a static program")
def test_the_time_of_children_that_cannot_be_entered_is_told(python):
    program = f"import os, work; work.spin(0.1); os.system('{FIXTURES}/static_program')"
    python.record("-c", program)
    assert re.search(r"Another \d+ ms went unrecorded", report("out.vmprof")["trust"])
    assert "unrecorded" not in report("out.vmprof", "--focus", "spin")["trust"]


def test_a_daemon_that_outlives_its_parent(python):
    script = write_script("""
        import os
        from work import spin
        def as_daemon(): spin(0.3)
        if not os.fork():
            os.setsid()
            if not os.fork():
                os.chdir("/")
                as_daemon()
    """)
    python.record(script)  # returns when the daemon lets go of the pipes
    assert seconds_in(named_stacks(), "as_daemon") == about(0.3)


def test_a_profile_holds_no_arguments_or_environment(python):
    secret = "hunter2" * 3
    write_script("import work; work.spin(0.05)")
    for arguments in (["app.py", secret], ["-c", f"import work; work.spin(0.05) # {secret}"]):
        python.record(*arguments, env={"TOKEN": secret})
        summary = vmprof("report", "--json", "out.vmprof").stdout
        assert "hunter2" not in summary
        assert f"python {arguments[0]}" in summary.replace(".exe", "")


def test_the_handler_calls_only_what_is_safe_there():
    """Files that say they run in the handler may call each other, and these."""
    safe = {
        *("memcpy", "memmove", "memset", "memcmp", "memchr", "strlen", "strnlen", "strcmp"),
        *("syscall", "clock_gettime", "getpid", "getppid", "getauxval", "pthread_self"),
        *("sigaddset", "sigdelset", "sigfillset", "sigismember", "sigorset", "pthread_sigmask"),
        *("__errno_location", "__stack_chk_fail", "_GLOBAL_OFFSET_TABLE_"),
    }
    # Called only for a thread that sleeps, and so on the collector's thread.
    safe |= {"vp_py_find_lock_holder"}
    # Made for handlers, in files that are not. The first two wake the collector and wait for it.
    safe |= {"vp_on_ending", "vp_ask_collector", "vp_thread_handle_of", "vp_thread_is_ours"}
    defined, wanted, variables = set(), {}, set()
    mark = "/* Runs in the signal handler. */"
    marked = {path for path in ROOT.glob("src/**/*.c") if path.read_text().startswith(mark)}
    symbols = run("nm", "-gPA", *(BUILD / "CMakeFiles").glob("*.dir/src/**/*.c.o")).stdout
    for file, name, kind in re.findall(r"\.dir/(.*)\.o: (\S+) (\w)", symbols):
        if kind in "BDR":
            variables.add(name)
        elif ROOT / file in marked and kind == "U":
            wanted[name] = file
        elif ROOT / file in marked:
            defined.add(name)
    assert "vp_on_interrupt" in defined
    safe |= {name for name in wanted if name.startswith("__aarch64_")}  # libgcc's atomics
    assert {n: f for n, f in wanted.items() if n not in safe | defined | variables} == {}
