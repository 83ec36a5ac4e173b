"""The program behaves as it does unprofiled. Each test is a way in which profilers have failed."""

import shutil
import textwrap
from pathlib import Path

import pytest

from browser import QUIET
from chance import about, at_least
from harness import CONDITION, FIXTURES, forbidding, report, run, write_script
from stacks import named_stacks, seconds_in

CONDITIONS = {
    "1kHz": ("", "0.001"),
    "fastest": ("", "1e-6"),
    "container": ("perf_event_open,pidfd_getfd", "0.001"),
}
# The harness adds --heap under this condition.
if CONDITION == "heap":
    CONDITIONS["heap"] = CONDITIONS["1kHz"]


class Host:
    """Runs a program plainly and then recorded, and insists on the same result."""

    def __init__(self, python, denied="", period="0.001"):
        self.python, self.denied, self.period = python, denied, period

    def recorded(self, *command, **options):
        recorder = self.python.recorder("-p", self.period)
        return run(*forbidding(self.denied), *recorder, *command, status=None, **options)

    def compare(self, *command, **options):
        plain = run(*command, status=None, **options)
        recorded = self.recorded(*command, **options)
        assert (recorded.returncode, recorded.stdout, recorded.stderr) == (
            plain.returncode,
            plain.stdout,
            plain.stderr,
        )
        return plain

    def __call__(self, source, status=0, **options):
        script = write_script("from work import *\n" + textwrap.dedent(source))
        result = self.compare(self.python.executable, "-W", "always", script, **options)
        assert result.returncode == status, result.stderr
        return result.stdout


@pytest.fixture(params=[CONDITION] if CONDITION else CONDITIONS)
def host(request, python):
    """For what does not depend on the interpreter: one of them, under each condition."""
    return Host(python, *CONDITIONS[request.param])


@pytest.fixture
def each_host(each_python):
    """Every interpreter. VMPROF_CONDITION picks another condition than the highest rate."""
    return Host(each_python, *CONDITIONS[CONDITION or "fastest"])


def test_no_call_is_interrupted(host):
    output = host("""
        import threading
        others = [threading.Thread(target=awkward, args=("run_threads", 300, 0.0005, 0)),
                  threading.Thread(target=lambda: print(awkward("count_interrupted_calls", 100)))]
        for thread in others:
            thread.start()
        interrupted = awkward("count_interrupted_calls", 100)
        for thread in others:
            thread.join()
        print(interrupted, awkward("count_errno_changes", 0.1))
    """)
    assert output.split() == ["0", "0", "0"]


def test_no_deadlock_in_malloc_dlopen_throw_or_first_tls_access(host):
    host("""
        from concurrent.futures import ThreadPoolExecutor
        library = fixture("libthread_storage.so").encode()
        jobs = [("churn_memory", 0.15), ("churn_libraries", library, 0.15),
                ("churn_libraries", library, 0.15), ("churn_exceptions", 0.15)]
        with ThreadPoolExecutor(4) as pool:
            assert min(list(pool.map(lambda job: awkward(*job), jobs))[1:]) > 0
    """)
    stacks = named_stacks()
    for name in ("churn_memory", "churn_libraries", "churn_exceptions"):
        assert seconds_in(stacks, "awkward", name) > at_least(0.15)


def test_foreign_stacks(host):
    host("""
        awkward("churn_memory", 0.2)  # the collector hooks a new library in its next round
        assert awkward("run_thread_on_smallest_stack", 0.1) == 0
        awkward("run_on_signal_stack", 50)
        awkward("run_coroutines", 20)
        awkward("run_beside_small_signal_stack", 0.05)
        spin(0.05)
    """)
    stacks = named_stacks()
    assert seconds_in(stacks, "work_in_thread") > at_least(0.1)
    assert seconds_in(stacks, "awkward", "run_on_signal_stack", "work_in_handler") > at_least(0.1)
    assert seconds_in(stacks, "awkward", "work_in_coroutine") > at_least(0.1)


def test_threads_that_are_cancelled_amid_a_sample(python):
    Host(python, period="1e-6")("awkward('cancel_threads', 100)")
    assert report("out.vmprof")["complete"]


def test_fork_and_exec(host):
    host("""
        import subprocess, sys
        def in_child(): spin(0.1)
        def in_parent(): spin(0.1)
        for ending in ("exit", "exec"):
            child = os.fork()
            if not child:
                in_child()
                if ending == "exit":
                    os._exit(7)
                os.execve(sys.executable, [sys.executable, "-c", "sum(range(2_000_000))"], {})
            in_parent()
            print(os.waitpid(child, 0)[1])
        print(subprocess.run(["sh", "-c", "exit 3"], preexec_fn=os.setsid).returncode)
    """)
    stacks = named_stacks()
    assert seconds_in(stacks, "in_child") == about(0.2)
    assert seconds_in(stacks, "in_parent") == about(0.2)
    assert report("out.vmprof")["complete"]


def test_forking_amid_threads_that_load_libraries(host):
    host("""
        import threading, warnings
        warnings.simplefilter("ignore")
        library = fixture("libthread_storage.so").encode()
        awkward("churn_memory", 0.0)
        busy = [threading.Thread(target=awkward, args=job)
                for job in [("churn_libraries", library, 0.3), ("run_threads", 300, 0.0005, 0)]]
        for thread in busy:
            thread.start()
        for _ in range(60):
            child = os.fork()
            if not child:
                os._exit(5)
            assert os.waitpid(child, 0)[1] == 5 << 8
    """)


def test_the_programs_own_signals_and_timers(host):
    output = host("""
        import faulthandler, signal
        print([signal.getsignal(number) for number in sorted(signal.valid_signals())])
        faulthandler.enable()
        got = []
        for number in (signal.SIGPROF, signal.SIGURG):
            signal.signal(number, lambda number, frame: got.append(number))
        signal.setitimer(signal.ITIMER_PROF, 0.01, 0.01)
        def with_own_handlers(): spin(0.15)
        with_own_handlers()
        signal.setitimer(signal.ITIMER_PROF, 0)
        signal.raise_signal(signal.SIGURG)
        print(got.count(signal.SIGPROF) > 0, got.count(signal.SIGURG))

        for number in signal.valid_signals() - {signal.SIGKILL, signal.SIGSTOP}:
            signal.signal(number, signal.SIG_DFL)
        signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())
        def with_all_blocked(): spin(0.15)
        with_all_blocked()
        print(signal.sigpending(), signal.sigtimedwait(signal.valid_signals(), 0))
        print(signal.pthread_sigmask(signal.SIG_BLOCK, []))
    """)
    assert "True 1" in output
    stacks = named_stacks()
    assert seconds_in(stacks, "with_own_handlers") > at_least(0.15)
    assert seconds_in(stacks, "with_all_blocked") > at_least(0.15)


def test_time_with_our_signals_blocked_is_lost_and_not_misplaced(host):
    host("""
        import signal
        def block(how): signal.pthread_sigmask(how, [signal.SIGURG, signal.SIGWINCH])
        block(signal.SIG_BLOCK)
        spin(0.4)
        block(signal.SIG_UNBLOCK)
        def afterwards(): spin(0.1)
        afterwards()
    """)
    summary, stacks = report("out.vmprof"), named_stacks()
    assert seconds_in(stacks, "block") < 0.1
    assert seconds_in(stacks, "afterwards") == about(0.1)
    assert summary["lost"] * summary["period_seconds"] > at_least(0.4)


def test_threads_still_run_while_the_interpreter_ends(each_host):
    source = """
        import threading
        def nested(depth, function, *arguments):
            return nested(depth - 1, function, *arguments) if depth else function(*arguments)
        for job in [(awkward, "work_for_ever"), (spin, 100), (time.sleep, 100)]:
            threading.Thread(target=nested, args=(300, *job), daemon=True).start()
        class SlowToDie:
            def __del__(self, spin=spin, clock=time.thread_time):
                end = clock() + 0.05
                while clock() < end: pass
        last = SlowToDie()
        spin(0.05)
    """
    each_host(source, env={"PYTHONMALLOC": "debug"})  # which scribbles over what is freed
    assert report("out.vmprof")["complete"]


DAEMON = """
    import resource
    print(sorted(os.listdir("/proc/self/fd")) if {listing} else "")
    os.closerange(3, 2000)
    resource.setrlimit(resource.RLIMIT_NOFILE, (1000, 1000))
    files = []
    try:
        while True:
            files.append(os.open("own", os.O_WRONLY | os.O_CREAT | os.O_APPEND))
    except OSError:
        print(len(files) > 990)
    def at_the_limit(): spin(0.4)
    at_the_limit()
    for fd in files:
        os.close(fd)
    print(os.path.getsize("own"))
"""


def test_a_daemon_keeps_every_descriptor_and_byte(host):
    assert host(DAEMON.format(listing=True)).split()[-2:] == ["True", "0"]
    assert seconds_in(named_stacks(), "at_the_limit") > at_least(0.4)


def test_a_daemon_on_a_kernel_without_private_descriptors(python):
    source = DAEMON.format(listing=False).replace("while True:", "while len(files) < 991:")
    assert Host(python, "close_range")(source).split() == ["0"]
    assert seconds_in(named_stacks(), "at_the_limit") > at_least(0.4)


@pytest.mark.parametrize(
    "ending", ["return", "main-thread-first", "unshare", "unshare-by-number", "exit-by-number"]
)
def test_native_programs_end_as_they_would(python, ending):
    assert "worked" in Host(python).compare(FIXTURES / "odd_endings", ending, timeout=30).stdout
    assert seconds_in(named_stacks(), "work") > at_least(0.2)


@pytest.mark.parametrize("way", ["prctl", "seccomp", "count of threads"])
def test_a_sandbox_ends_the_recording_and_not_the_program(python, way):
    assert Host(python).compare(FIXTURES / "sandboxed", way).stdout.startswith("0 ")
    assert seconds_in(named_stacks(), "before") > at_least(0.1)
    # One that only wants to be alone in its process is so already.
    assert ("set up a sandbox" in report("out.vmprof")["trust"]) == (way != "count of threads")


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs Chromium on PATH")
def test_a_sandbox_of_chromiums(python):
    Path("page.html").write_text("<script>document.write(6 * 7)</script>")
    flags = ["--headless", "--no-sandbox", "--user-data-dir=own", *QUIET]
    result = Host(python).recorded("chromium", *flags, "--dump-dom", Path("page.html").resolve())
    assert "42" in result.stdout, result.stderr


def test_a_recording_that_had_to_end_is_ended_without_an_error(python):
    script = write_script("""
        import os, vmprof
        vmprof.enable(os.open("out.prof", os.O_WRONLY | os.O_CREAT))
        os.stat("self/task/", dir_fd=os.open("/proc", os.O_DIRECTORY))
        print(vmprof.is_enabled())
        vmprof.disable()
    """)
    assert python(script).stdout == "False\n"


def test_nothing_stays_changed_after_a_recording(each_python):
    script = write_script("""
        import os, vmprof
        from work import spin
        def state():
            status = dict(line.split(":", 1) for line in open("/proc/self/status"))
            facts = [status[key] for key in ("SigCgt", "SigIgn", "SigBlk", "SigPnd", "Threads")]
            return facts, os.listdir("/proc/self/fd"), os.listdir("/proc/self/task")
        import threading
        warm_up = threading.Thread(target=int)  # libc takes two signals with a first thread
        warm_up.start()
        warm_up.join()
        while len(os.listdir("/proc/self/task")) > 1: pass
        before = state()
        for _ in range(30):
            with vmprof.record("out.vmprof", period=1e-4):
                spin(0.005)
            assert state() == before
    """)
    each_python(script)
