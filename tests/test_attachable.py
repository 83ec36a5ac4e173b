"""A prepared process has a listener, and records itself when it is asked to."""

import os
import re
import shutil
import signal
import sys
from pathlib import Path

import pytest

from harness import (
    BUILD,
    CPYTHONS,
    PROGRAMS,
    VMPROF,
    Python,
    forbidding,
    report,
    run,
    vmprof,
    wait_until,
    write_script,
)
from targets import (
    ANSWERING,
    BUSY,
    NOBODY,
    STUCK,
    WITHOUT_VMPROF,
    Attach,
    attach_for,
    check_stuck,
    let_run,
    needs_linux,
    needs_root,
    share_of,
)

pytestmark = needs_linux
# Where ptrace is denied, only the listener can have given the answer.
WITHOUT_PTRACE = [*forbidding("ptrace"), VMPROF]


@pytest.fixture
def attachable(start_target, python):
    def attachable(source):
        return start_target(VMPROF, "attachable", "--", python.executable, write_script(source))

    return attachable


def dump_by_listener(pid):
    return run(*WITHOUT_PTRACE, "dump", pid).stdout


def test_any_python_can_be_made_attachable(start_target, each_python):
    command = [VMPROF, "attachable", "--", each_python.executable, write_script(STUCK)]
    app = start_target(*command, env=WITHOUT_VMPROF)
    app.settle()
    before = app.traces()
    check_stuck(dump_by_listener(app.pid))
    wait_until(lambda: app.traces() == before)
    assert app.finish("go") == "b'go'\n"


def test_a_dump_from_outside_leaves_the_listener_out_and_asleep(attachable):
    app = attachable(STUCK)
    app.settle()
    before = app.wakings()
    dump = vmprof("dump", app.pid).stdout
    check_stuck(dump)
    assert '"vmprof' not in dump
    assert app.wakings() == before


@pytest.mark.parametrize("way", ["variable", "call"])
def test_a_python_with_vmprof_opts_in(start_target, python, way):
    site = f"import site; site.addsitedir({str(BUILD / 'python')!r})"
    source = f"{site if way == 'variable' else 'import vmprof; vmprof.allow_attach()'}\n{BUSY}"
    env = {"VMPROF_ATTACH": str(int(way == "variable"))}
    app = start_target(python.executable, write_script(source), env=env)
    run(*WITHOUT_PTRACE, "attach", "-d", 0.3, "-o", "app.pb.gz", "-s", app.pid)
    assert Path("app.pb.gz").read_bytes().startswith(b"\x1f\x8b")
    wait_until(lambda: "spin (app.py:" in dump_by_listener(app.pid))
    assert "spin" in run(*WITHOUT_PTRACE, "top", "--once", app.pid).stdout
    app.finish()


def test_without_the_variable_nothing_is_loaded(python):
    source = f"import site, sys; site.addsitedir({str(BUILD / 'python')!r}); print(*sys.modules)"
    assert "vmprof" not in python("-c", source).stdout


def test_the_variable_does_not_trouble_a_subinterpreter():
    new = [path for path in CPYTHONS.values() if Python(path).version >= (3, 14)]
    if not new:
        pytest.skip("needs CPython 3.14")
    site = f"import site; site.addsitedir({str(BUILD / 'python')!r})"
    source = f"{site}; from concurrent import interpreters; interpreters.create().exec({site!r})"
    assert run(new[0], "-c", source, env={"VMPROF_ATTACH": "1"}).stderr == ""


def test_a_program_without_python_is_attachable(start_target):
    app = start_target(VMPROF, "attachable", "--", "sh", "-c", "echo ready; read line")
    app.settle()
    assert re.search(r"The main thread .*: blocked\n.*read", dump_by_listener(app.pid))
    app.finish("go\n")


@pytest.mark.parametrize("way", ["variable", "call"])
def test_a_vm_in_c_opts_in(start_target, installed, way):
    vm = installed.compile(PROGRAMS / "vm" / "attachable.c")
    app = start_target(vm, way, env={"VMPROF_ATTACH": str(int(way == "variable"))})
    app.settle()
    assert "prompt (repl.toy:7)" in dump_by_listener(app.pid)
    app.finish()


@pytest.mark.skipif(not shutil.which("lua5.4"), reason="needs lua5.4")
def test_lua_is_attachable(start_target):
    source = "local function spin() while true do end end\nprint('ready') io.flush() spin()"
    app = start_target(VMPROF, "attachable", "--", "lua5.4", write_script(source, "app.lua"))
    attach_for(0.1, app.pid)
    assert share_of("spin") > 0.9


def test_a_waiting_listener_never_wakes_and_has_no_descriptor(attachable):
    app = attachable(f"{ANSWERING}\nprint('ready', flush=True); time.sleep(100)")
    app.settle()
    assert sorted(os.listdir(app.folder / "fd")) == ["0", "1", "2"]
    assert "vmprof\n" not in app.of_threads("comm")


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL])
def test_the_recording_ends_with_the_command(attachable, ending):
    app = attachable(BUSY)
    before = app.traces()
    with Attach(app.pid) as attach:
        let_run(0.1, app.pid)
        attach.process.send_signal(ending)
        assert attach.wait()[0] == (0 if ending == signal.SIGINT else -ending)
    wait_until(lambda: app.traces() == before and report("out.vmprof")["complete"])
    assert share_of("spin") > 0.9
    app.finish()


def test_a_second_command_is_served_too_and_the_first_ends_with_the_process(attachable):
    app = attachable(BUSY)
    with Attach(app.pid) as first:
        refusal = run(*WITHOUT_PTRACE, "attach", "-o", "other", app.pid, status=1).stderr
        assert "being recorded already" in refusal
        with Attach(app.pid, output="second.vmprof"):
            let_run(0.1, app.pid)
        assert share_of("spin", "second.vmprof") > 0.5
        assert "spin (app.py:" in dump_by_listener(app.pid)
        app.finish()
        assert first.wait() == (0, "")
    assert share_of("spin") > 0.5
    assert "exited with 0" in vmprof("dump", "out.vmprof").stdout


def test_the_programs_own_recording_comes_first(attachable):
    app = attachable(BUSY)
    with Attach(app.pid) as attach:
        assert "record" in app.ask("__import__('vmprof').record('own.vmprof').__enter__()")
        attach.process.terminate()
        assert attach.wait()[0] == 0
    assert app.ask("__import__('vmprof').get_profile_path()").endswith("own.vmprof'")
    app.finish()


def test_forked_workers_are_attachable_and_fork_does_not_warn(attachable):
    app = attachable(
        """
        import os, select, sys, warnings
        warnings.simplefilter("always")
        def work():
            os.write(1, b"%d\\n" % os.getpid())
            while not select.select([0], [], [], 0)[0]:
                sum(range(1000))
            os._exit(0)
        print("ready", flush=True)
        [os.fork() or work() for _ in range(2)]
        os.wait(), os.wait()
        """
    )
    workers = [int(app.process.stdout.readline()) for _ in range(2)]
    run(*WITHOUT_PTRACE, "attach", "-d", 0.5, "-o", "out.vmprof", *workers)
    assert {row["pid"] for row in report("out.vmprof")["processes"]} == set(workers)
    assert share_of("work") > 0.9
    app.finish()


def test_the_listener_does_not_outlive_the_programs_last_thread(python):
    source = "import ctypes; ctypes.CDLL(None).pthread_exit(None)"
    vmprof("attachable", "--", python.executable, "-c", source, timeout=30)


def test_the_listener_makes_way_for_a_new_user_namespace(python):
    source = "import os; os.unshare(os.CLONE_NEWUSER)"
    if python("-c", source, status=None).returncode:
        pytest.skip("no user namespaces here")
    vmprof("attachable", "--", python.executable, "-c", source)


CONNECT = """
import os, socket, sys
os.setuid(int(sys.argv[1]))
client = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
client.connect("\\0" + sys.argv[2])
client.shutdown(socket.SHUT_WR)
print(bool(client.recv(10000)))
"""


def is_answered(app, user):
    (listener,) = [name.strip() for name in app.of_threads("comm") if name.startswith("vmprof:")]
    return run(sys.executable, "-c", CONNECT, user, listener).stdout == "True\n"


@needs_root
def test_the_listener_hangs_up_on_another_user(attachable):
    app = attachable(BUSY)
    assert [is_answered(app, user) for user in (0, NOBODY)] == [True, False]


@needs_root
def test_users_that_a_namespace_does_not_know_are_not_taken_for_its_own(start_target, python):
    if run("unshare", "--user", "true", status=None).returncode:
        pytest.skip("no user namespaces here")
    app = start_target(
        "unshare", "--user", VMPROF, "attachable", "--", python.executable, write_script(BUSY)
    )
    assert app.ask("os.getuid()") == str(NOBODY)
    assert not is_answered(app, 1234)


@needs_root
def test_the_real_nobody_may_enter_its_own_process(attachable):
    app = attachable(
        f"{ANSWERING}\nos.setuid({NOBODY}); print('ready', flush=True); time.sleep(100)"
    )
    assert [is_answered(app, user) for user in (NOBODY, 1234)] == [True, False]


@needs_root
@pytest.mark.parametrize("command", [["dump"], ["top", "--once"]], ids=" ".join)
def test_its_own_recording_is_read_only_inside_its_root(start_target, python, command):
    os.mkdir("jail")
    Path("secret.folded").write_text("secret 1000\n")
    source = f"""
import os, threading, _vmprof, vmprof._capture, vmprof._record
os.chroot("jail")
vmprof.allow_attach()
own = vmprof.record("/own.vmprof")
own.__enter__()
{BUSY}"""
    app = start_target(python.executable, write_script(source))
    wait_until(lambda: "spin" in run(*WITHOUT_PTRACE, *command, app.pid, status=None).stdout)
    for replace in lambda path: os.symlink(Path("secret.folded").resolve(), path), os.mkfifo:
        replace("jail/new")
        os.rename("jail/new", "jail/own.vmprof")
        refusal = run(*WITHOUT_PTRACE, *command, app.pid, status=1, timeout=30).stderr
        assert "being recorded already" in refusal
