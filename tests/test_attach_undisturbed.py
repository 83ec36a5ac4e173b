"""A process that is sampled from outside behaves as it would have, however the command ends."""

import os
import platform
import signal

import pytest

from harness import report, vmprof, wait_until, write_script
from targets import (
    BUSY,
    WITHOUT_VMPROF,
    Attach,
    attach_for,
    children_of,
    let_run,
    needs_linux,
    share_of,
)

pytestmark = needs_linux
FASTEST = ["-p", 0.0005]


def test_nothing_stays_in_the_process(start_target, python):
    app = start_target(python.executable, write_script(BUSY), env=WITHOUT_VMPROF)
    state = "sorted(sys.modules), sys.path, dict(os.environ)"
    before = app.ask(state), app.traces()
    attach_for(0.1, app.pid)
    assert share_of("spin") > 0.9
    assert app.is_free() and (app.ask(state), app.traces()) == before
    assert "vmprof/" not in (app.folder / "maps").read_text()
    assert app.finish() == ""


# It is nearly always about to enter a call that a pause would make fail with EINTR.
RESTLESS = """
    import ctypes, errno, select, struct
    libc, poller = ctypes.CDLL(None, use_errno=True), select.epoll()
    calls = [(libc.sigtimedwait, bytes(128), None, struct.pack("ll", 0, 1000))] * 50
    calls += [(libc.epoll_wait, poller.fileno(), ctypes.create_string_buffer(64), 1, 1)]
    interrupted = 0
    print("ready", flush=True)
    while not select.select([0], [], [], 0)[0]:
        for call, *arguments in calls:
            sum(range(2000))
            interrupted += call(*arguments) < 0 and ctypes.get_errno() == errno.EINTR
    print(interrupted)
"""


@pytest.mark.skipif(platform.machine() != "x86_64", reason="only x86-64 can restart such a call")
def test_no_call_is_interrupted(start_target, python):
    app = start_target(python.executable, write_script(RESTLESS))
    attach_for(0.4, app.pid, *FASTEST)
    assert app.finish() == "0\n"
    assert report("out.vmprof")["samples"] > 10


def test_no_signal_is_lost(start_target, python):
    source = """
        import os, select, signal
        sent = handled = 0
        def handle(*_):
            global handled
            handled += 1
        signal.signal(signal.SIGUSR1, handle)
        print("ready", flush=True)
        while not select.select([0], [], [], 0)[0]:
            os.kill(os.getpid(), signal.SIGUSR1)
            sent += 1
        print(sent - handled)
    """
    app = start_target(python.executable, write_script(source))
    attach_for(0.3, app.pid, *FASTEST)
    assert app.finish() == "0\n"


def test_fork_does_not_warn_and_children_end_as_they_would(start_target, python):
    source = """
        import os, select
        print("ready", flush=True)
        while not select.select([0], [], [], 0)[0]:
            child = os.fork() or sum(range(50_000)) and os._exit(7)
            assert os.waitpid(child, os.WUNTRACED) == (child, 7 << 8)
    """
    app = start_target(python.executable, "-Walways", write_script(source))
    for flags in [], ["--children"]:
        vmprof("attach", "-d", 0.3, *FASTEST, *flags, app.pid)
    assert app.finish() == ""


def test_it_can_be_stopped_and_continued_meanwhile(start_target, python):
    app = start_target(python.executable, write_script(BUSY))
    with Attach(*FASTEST, app.pid):
        for _ in range(10):
            app.process.send_signal(signal.SIGSTOP)
            wait_until(lambda: app.states() == {"T"})
            app.process.send_signal(signal.SIGCONT)
            let_run(0.005, app.pid)
    app.finish()


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_the_recording_ends_with_the_command(start_target, python, ending):
    app = start_target(python.executable, write_script(BUSY))
    with Attach(*FASTEST, app.pid) as attach:
        let_run(0.1, app.pid)
        attach.process.send_signal(ending)
        assert attach.wait() == (-ending if ending == signal.SIGKILL else 0, "")
    wait_until(lambda: report("out.vmprof")["complete"] and app.is_free())
    assert share_of("spin") > 0.9
    app.finish()


def test_a_collector_that_is_killed_leaves_no_thread_paused(start_target, python):
    app = start_target(python.executable, write_script(BUSY))
    with Attach(*FASTEST, app.pid) as attach:
        [collector] = children_of(attach.process.pid)
        os.kill(collector, signal.SIGKILL)
        assert "the collector has died" in attach.wait()[1]
    wait_until(app.is_free)
    let_run(0.02, app.pid)
    app.finish()


def test_stopping_the_command_does_not_stop_the_process(start_target, python):
    app = start_target(python.executable, write_script(BUSY))
    with Attach(*FASTEST, app.pid) as attach:
        attach.process.send_signal(signal.SIGSTOP)
        let_run(0.2, app.pid)
        attach.process.send_signal(signal.SIGCONT)
    assert share_of("spin") > 0.9
