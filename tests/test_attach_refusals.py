"""A process that cannot be sampled gets one line with the true cause."""

import os
import shutil
import tempfile
from pathlib import Path

import pytest

from chance import at_least
from harness import VMPROF, forbidding, report, run, wait_until, write_script
from targets import BUSY, NOBODY, Attach, let_run, needs_linux, needs_root

pytestmark = needs_linux
SHELL = ["sh", "-c", "echo ready; read line"]


def assert_refused(pid, cause, vmprof=(VMPROF,), **options):
    Path("profile.vmprof").write_text("earlier")
    before = os.listdir()
    for command in "attach", "dump", "top":
        result = run(*vmprof, command, pid, status=1, timeout=60, **options)
        assert cause in result.stderr and result.stderr.count("\n") == 1
        assert result.stdout == ""
    assert (os.listdir(), Path("profile.vmprof").read_text()) == (before, "earlier")


@pytest.fixture
def as_nobody(monkeypatch):
    """The options that run a copy of the command as another user, in a folder open to all."""
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        os.chmod(folder, 0o777)
        monkeypatch.chdir(folder)
        Path("profile.vmprof").touch()
        os.chown("profile.vmprof", NOBODY, NOBODY)
        yield {"vmprof": [shutil.copy(VMPROF, folder)], "user": NOBODY, "group": NOBODY}


def test_a_process_that_has_ended_or_never_was(start_target):
    app = start_target(*SHELL)
    app.process.kill()
    wait_until(lambda: app.states() == {"Z"})
    assert_refused(app.pid, f"process {app.pid} has ended")
    assert_refused(2**22 + 1, "there is no process 4194305")


def test_a_thread(start_target, python):
    app = start_target(python.executable, write_script(BUSY))
    tid = app.ask("threading.get_native_id()")
    assert_refused(tid, f"{tid} is a thread: name its process, {app.pid}")


@needs_root
def test_a_thread_of_the_kernel():
    if not Path("/proc/2").exists() or Path("/proc/2/comm").read_text() != "kthreadd\n":
        pytest.skip("the kernel's threads are hidden here")
    assert_refused(2, "it is a thread of the kernel")


@needs_root
def test_another_users_process(start_target, as_nobody):
    assert_refused(start_target(*SHELL).pid, "belongs to user 0", **as_nobody)


@needs_root
def test_an_undumpable_process(start_target, python, as_nobody):
    # A change of user makes a process undumpable.
    source = f"import os; os.setgid({NOBODY}), os.setuid({NOBODY}); input('ready\\n')"
    app = start_target(python.executable, "-uc", source)
    assert_refused(app.pid, "undumpable: run this with sudo", **as_nobody)


def test_a_process_that_is_being_debugged(start_target, python):
    source = """
        import ctypes, os, time
        child, SEIZE = os.fork() or time.sleep(1000), 0x4206
        assert not ctypes.CDLL(None).ptrace(SEIZE, child, None, None)
        input(f"ready\\n{child}\\n")
    """
    debugger = start_target(python.executable, "-u", write_script(source))
    child = int(debugger.process.stdout.readline())
    assert_refused(child, f"being debugged by process {debugger.pid}")


def test_a_seccomp_filter_that_denies_ptrace(start_target):
    app = start_target(*SHELL)
    assert_refused(app.pid, "seccomp filter denies us ptrace", [*forbidding("ptrace"), VMPROF])


def test_a_process_that_is_killed_meanwhile_keeps_its_profile(start_target, python):
    app = start_target(python.executable, write_script(BUSY))
    with Attach("-p", 0.0005, app.pid) as attach:
        let_run(0.1, app.pid)
        app.process.kill()
        assert app.process.wait(60) == -9
        assert attach.wait() == (0, "")
    assert report("out.vmprof")["cpu_seconds"] > at_least(0.1)


def test_a_process_that_exits_at_any_moment(start_target):
    for milliseconds in range(0, 40, 2):
        app = start_target("sh", "-c", f"echo ready; exec sleep {milliseconds / 1000}")
        result = run(VMPROF, "dump", app.pid, status=None)
        if result.returncode:
            assert result.returncode == 1 and result.stderr.endswith("has ended\n"), result.stderr
        else:
            assert "The main thread" in result.stdout
