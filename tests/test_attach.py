"""attach, dump and top on processes that are already running."""

import os
import re
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pytest

from harness import (
    BUILD,
    CPYTHONS,
    ENVIRONMENT,
    POSIX,
    PROGRAMS,
    QEMU,
    VMPROF,
    WINDOWS,
    Python,
    report,
    run,
    vmprof,
    write_script,
)

pytestmark = pytest.mark.skipif(bool(WINDOWS or POSIX or QEMU), reason="needs Linux itself")

NEW = sorted(name for name, path in CPYTHONS.items() if Python(path).version >= (3, 14))
OLD = sorted(set(CPYTHONS) - set(NEW))
WITHOUT_VMPROF = {"PYTHONPATH": ""}
NOBODY = 65534
needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="needs root")

# Each line of input is evaluated and answered, by a thread that otherwise sleeps.
ANSWERING = """
import os, sys, threading, time
def answer():
    for line in sys.stdin:
        print(repr(eval(line)), flush=True)
    os._exit(0)
threading.Thread(target=answer, daemon=True).start()
"""
BUSY = f"""{ANSWERING}
def spin():
    while True:
        sum(range(1000))
print("ready", flush=True)
spin()
"""
STUCK = """
import asyncio, os, threading, time
first, second, both = threading.Lock(), threading.Lock(), threading.Barrier(2)
def pay():
    with first:
        both.wait()
        with second:
            pass
def refund():
    with second:
        both.wait()
        with first:
            pass
async def fetch():
    await asyncio.Event().wait()
async def serve():
    await fetch()
async def größe():
    tasks = [asyncio.create_task(serve()) for _ in range(300)]
    await asyncio.Event().wait()
threading.Thread(target=pay, name="payer", daemon=True).start()
threading.Thread(target=refund, name="refunder", daemon=True).start()
threading.Thread(target=asyncio.run, args=[größe()], daemon=True).start()
print("ready", flush=True)
print(os.read(0, 10))
"""


def eventually(condition):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


class Running:
    def __init__(self, *command, env=None, **options):
        self.process = subprocess.Popen(
            [str(word) for word in command],
            **dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE),
            text=True,
            env={**ENVIRONMENT, **(env or {})},
            **options,
        )
        self.pid = self.process.pid
        self.folder = Path(f"/proc/{self.pid}")
        assert self.process.stdout.readline() == "ready\n", self.process.stderr.read()

    def ask(self, expression):
        print(expression, file=self.process.stdin, flush=True)
        return self.process.stdout.readline().strip()

    def of_threads(self, file):
        while True:
            try:
                return [(task / file).read_text() for task in sorted(self.folder.glob("task/*"))]
            except OSError:  # one has just ended
                continue

    def is_recorded(self):
        return "vmprof\n" in self.of_threads("comm")

    def traces(self):
        signals = re.findall(r"^Sig(?:Cgt|Ign).*", (self.folder / "status").read_text(), re.M)
        return self.of_threads("comm"), os.listdir(self.folder / "fd"), signals

    def wakings(self):
        return [re.findall(r".*ctxt_switches.*", status) for status in self.of_threads("status")]

    def settle(self):
        def stands_still():
            before = self.wakings()
            time.sleep(0.1)
            return self.wakings() == before and all(") S " in s for s in self.of_threads("stat"))

        eventually(stands_still)

    def finish(self, last_input=""):
        output, errors = self.process.communicate(last_input, timeout=30)
        assert (self.process.returncode, errors) == (0, "")
        return output


@pytest.fixture
def start():
    started = []

    def start(*command, **options):
        started.append(Running(*command, **options))
        return started[-1]

    yield start
    for running in started:
        running.process.kill()
        running.process.wait()


@pytest.fixture(params=NEW)
def each_new(request):
    return CPYTHONS[request.param]


@pytest.fixture
def new():
    return CPYTHONS[NEW[0]] if NEW else pytest.skip("needs CPython 3.14")


@pytest.fixture
def attachable(start, python):
    def attachable(source):
        return start(VMPROF, "attachable", "--", python.executable, write_script(source))

    return attachable


def visitor(*arguments):
    return subprocess.Popen([VMPROF, *map(str, arguments)], env=ENVIRONMENT)


def share_of(name, profile="profile.vmprof"):
    summary = report(profile)
    assert summary["complete"]
    rows = [row for row in summary["functions"] if row["name"] == name]
    return sum(row["total_seconds"] for row in rows) / summary["cpu_seconds"]


def block_with(dump, text):
    (block,) = [block for block in dump.split("\n\n") if text in block and "Deadlock" not in block]
    return block


def check_stuck(dump):
    assert "waiting for a lock" in block_with(dump, "pay (app.py:7)   with second:")
    assert 'Thread "refunder"' in block_with(dump, "refund (app.py:12)   with first:")
    assert re.match(r"The main thread \[\d+\]: blocked", block_with(dump, "print(os.read(0, 10))"))
    tasks = block_with(dump, "fetch (app.py:15)")
    assert tasks.startswith("300 tasks: suspended") and "serve (app.py:17)" in tasks
    assert block_with(dump, "größe (app.py:20)").startswith("1 task: suspended")


def test_a_new_python_needs_no_preparation_and_keeps_no_trace(start, each_new):
    app = start(each_new, write_script(BUSY), env=WITHOUT_VMPROF)
    state = "sorted(sys.modules), sys.path, sorted(sys.path_importer_cache), dict(os.environ)"
    before = app.ask(state), app.traces()
    for _ in range(2):
        vmprof("attach", "-d", 0.3, "--wait", 30, app.pid)
        assert share_of("spin") > 0.9
    eventually(lambda: (app.ask(state), app.traces()) == before)
    assert app.finish() == ""


def test_any_python_can_be_made_attachable(start, each_python):
    command = [VMPROF, "attachable", "--", each_python.executable, write_script(STUCK)]
    app = start(*command, env=WITHOUT_VMPROF)
    app.settle()
    before = app.traces()
    dump = vmprof("dump", app.pid).stdout
    check_stuck(dump)
    assert 'thread "payer" waits in pay (app.py:7) for a lock that thread "refunder" holds' in dump
    assert app.traces() == before
    assert app.finish("go") == "b'go'\n"


@pytest.mark.parametrize("way", ["variable", "call"])
def test_a_python_with_vmprof_opts_in(start, python, way):
    site = f"import site; site.addsitedir({str(BUILD / 'python')!r})"
    source = f"{site if way == 'variable' else 'import vmprof; vmprof.allow_attach()'}\n{BUSY}"
    env = {"PYTHON_DISABLE_REMOTE_DEBUG": "1", "VMPROF_ATTACH": str(int(way == "variable"))}
    app = start(python.executable, write_script(source), env=env)
    vmprof("attach", "-d", 0.3, "-o", "app.pb.gz", "-s", app.pid)
    assert Path("app.pb.gz").read_bytes().startswith(b"\x1f\x8b")
    assert "running" in block_with(vmprof("dump", app.pid).stdout, "spin (app.py:")
    assert "spin" in vmprof("top", "--once", app.pid).stdout
    app.finish()


def test_without_the_variable_nothing_is_loaded(python):
    source = f"import site, sys; site.addsitedir({str(BUILD / 'python')!r}); print(*sys.modules)"
    assert "vmprof" not in python("-c", source).stdout


def test_the_variable_does_not_trouble_a_subinterpreter(new):
    site = f"import site; site.addsitedir({str(BUILD / 'python')!r})"
    source = f"{site}; from concurrent import interpreters; interpreters.create().exec({site!r})"
    assert run(new, "-c", source, env={"VMPROF_ATTACH": "1"}).stderr == ""


def test_a_program_without_python_is_attachable(start):
    app = start(VMPROF, "attachable", "--", "sh", "-c", "echo ready; read line")
    app.settle()
    assert re.search(r"The main thread .*: blocked\n.*read", vmprof("dump", app.pid).stdout)
    app.finish("go\n")


@pytest.mark.parametrize("way", ["variable", "call"])
def test_a_vm_in_c_opts_in(start, installed, way):
    vm = installed.compile(PROGRAMS / "vm" / "attachable.c")
    app = start(vm, way, env={"VMPROF_ATTACH": str(int(way == "variable"))})
    app.settle()
    assert "prompt (repl.toy:7)" in vmprof("dump", app.pid).stdout
    app.finish()


@pytest.mark.skipif(not shutil.which("lua5.4"), reason="needs Lua 5.4")
def test_lua_is_attachable(start):
    source = "local function spin() while true do end end\nprint('ready') io.flush() spin()"
    app = start(VMPROF, "attachable", "--", "lua5.4", write_script(source, "app.lua"))
    vmprof("attach", "-d", 0.3, app.pid)
    assert share_of("spin") > 0.9


def test_a_stuck_python_is_dumped_without_being_touched(start, each_new):
    app = start(each_new, write_script(STUCK), env=WITHOUT_VMPROF)
    app.settle()
    before = app.wakings(), (app.folder / "maps").read_text()
    check_stuck(vmprof("dump", app.pid).stdout)
    assert (app.wakings(), (app.folder / "maps").read_text()) == before
    assert app.finish("go") == "b'go'\n"


def test_a_python_that_holds_the_gil_in_one_call_is_dumped(start, new):
    source = """
        import itertools, threading, time
        def hog():
            time.sleep(0.1)
            sum(itertools.repeat(0))
        threading.Thread(target=hog, name="hog").start()
        print("ready", flush=True)
        while True:
            time.sleep(0.01)
        """
    app = start(new, write_script(source))
    eventually(lambda: 'the GIL, held by thread "hog"' in vmprof("dump", app.pid).stdout)
    assert "running" in block_with(vmprof("dump", app.pid).stdout, "hog (app.py:5)")


def test_a_thread_that_has_woken_is_not_shown_in_its_last_wait(attachable):
    app = attachable(
        """
        import time
        from glob import glob
        def is_recorded():
            return "vmprof\\n" in (open(name).read() for name in glob("/proc/self/task/*/comm"))
        print("ready", flush=True)
        while not is_recorded():
            time.sleep(0.001)
        time.sleep(0.02)
        while True:
            pass
        """
    )
    assert "running" in block_with(vmprof("dump", app.pid).stdout, "The main thread")


def test_a_waiting_door_never_wakes_and_has_no_descriptor(attachable):
    app = attachable(f"{ANSWERING}\nprint('ready', flush=True); time.sleep(100)")
    app.settle()
    assert sorted(os.listdir(app.folder / "fd")) == ["0", "1", "2"]
    assert not app.is_recorded()


def test_a_worker_lets_us_in_while_the_main_thread_sleeps(start, new):
    source = BUSY.replace("\nspin()", "\nthreading.Thread(target=spin).start(); time.sleep(100)")
    app = start(new, write_script(source))
    vmprof("attach", "-d", 0.3, "--wait", 30, app.pid)
    assert share_of("spin") > 0.9
    app.finish()


WAITING_IN_C = """
import ctypes, os, select, threading
libc, poller = ctypes.CDLL(None), select.epoll()
gate = threading.Event()
def wait_in_c():
    print("woken", libc.epoll_wait(poller.fileno(), bytes(16), 1, -1), flush=True)
def work():
    gate.wait()
    print("worked", flush=True)
threading.Thread(target=wait_in_c, daemon=True).start()
threading.Thread(target=work).start()
print("ready", flush=True)
os.read(0, 10)
gate.set()
"""


def test_asking_other_threads_cuts_no_call_short_and_is_taken_back(start, new):
    app = start(new, write_script(WAITING_IN_C))
    app.settle()
    assert "ran no Python code" in vmprof("attach", "--wait", 0.7, app.pid, status=1).stderr
    assert app.finish("go") == "worked\n"


def test_an_idle_python_is_given_up_on_and_left_alone(start, new):
    app = start(new, write_script(STUCK))
    app.settle()
    Path("profile.vmprof").write_text("earlier")
    errors = vmprof("attach", "--wait", 0.3, app.pid, status=1).stderr
    assert "ran no Python code in 0.3 s" in errors and f"vmprof dump {app.pid}" in errors
    assert Path("profile.vmprof").read_text() == "earlier"
    assert app.finish("go") == "b'go'\n"


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL])
def test_the_recording_ends_with_the_command(start, new, ending):
    app = start(new, write_script(BUSY))
    before = app.traces()
    command = visitor("attach", "--wait", 30, app.pid)
    eventually(lambda: app.is_recorded() and os.path.getsize("profile.vmprof"))
    command.send_signal(ending)
    assert command.wait(30) == (0 if ending == signal.SIGINT else -ending)
    eventually(lambda: app.traces() == before)
    assert share_of("spin") > 0.9
    app.finish()


def test_a_second_visitor_shares_the_recording_and_the_command_ends_with_the_process(attachable):
    app = attachable(BUSY)
    command = visitor("attach", app.pid)
    eventually(lambda: app.is_recorded() and os.path.getsize("profile.vmprof"))
    assert "being recorded already" in vmprof("attach", "-o", "other", app.pid, status=1).stderr
    assert "spin (app.py:" in vmprof("dump", app.pid).stdout
    app.finish()
    assert command.wait(30) == 0
    assert share_of("spin") > 0.5
    assert "exited with 0" in vmprof("dump", "profile.vmprof").stdout


def test_the_programs_own_recording_comes_first(attachable):
    app = attachable(BUSY)
    command = visitor("attach", app.pid)
    eventually(lambda: app.is_recorded() and os.path.getsize("profile.vmprof"))
    assert "record" in app.ask("__import__('vmprof').record('own.vmprof').__enter__()")
    command.terminate()
    assert command.wait(30) == 0
    assert app.ask("__import__('vmprof').get_profile_path()").endswith("own.vmprof'")
    app.finish()


def test_forked_workers_are_attachable_and_fork_does_not_warn(attachable):
    app = attachable(
        """
        import os, select, sys, warnings
        warnings.simplefilter("always")
        def work():
            while not select.select([0], [], [], 0)[0]:
                sum(range(1000))
            os._exit(0)
        workers = [os.fork() or work() for _ in range(2)]
        print("ready", *workers, sep="\\n", flush=True)
        os.wait(), os.wait()
        """
    )
    workers = [int(app.process.stdout.readline()) for _ in range(2)]
    eventually(lambda: all(vmprof("dump", pid, status=None).returncode == 0 for pid in workers))
    vmprof("attach", "-d", 0.3, *workers)
    assert {row["pid"] for row in report("profile.vmprof")["processes"]} == set(workers)
    assert share_of("work") > 0.9
    app.finish()


def test_the_door_does_not_outlive_the_programs_last_thread(python):
    source = "import ctypes; ctypes.CDLL(None).pthread_exit(None)"
    vmprof("attachable", "--", python.executable, "-c", source, timeout=30)


def test_the_door_makes_way_for_a_new_user_namespace(python):
    source = "import ctypes, os; print(os.unshare(os.CLONE_NEWUSER))"
    if python("-c", source, status=None).returncode:
        pytest.skip("no user namespaces here")
    vmprof("attachable", "--", python.executable, "-c", source)


@pytest.mark.parametrize("command", ["attach", "dump", "top"])
def test_refusals_say_why_and_what_to_do(start, command):
    def refusal(pid):
        return vmprof(command, pid, status=1, timeout=20).stderr

    shell = start("sh", "-c", "echo ready; read line")
    assert re.search("not CPython 3.14 or later.*vmprof attachable", refusal(shell.pid))
    shell.finish("go\n")
    assert f"no process {shell.pid}" in refusal(shell.pid)
    for name in OLD[-1:]:
        app = start(CPYTHONS[name], write_script(BUSY))
        assert re.search("older than 3.14.*VMPROF_ATTACH=1", refusal(app.pid))
    assert os.listdir() in ([], ["app.py"])


def test_a_python_that_forbids_it_or_is_stopped_is_not_entered(start, new):
    app = start(new, "-X", "disable-remote-debug", write_script(BUSY))
    assert "remote debugging turned off" in vmprof("attach", app.pid, status=1).stderr
    app.process.send_signal(signal.SIGSTOP)
    eventually(lambda: all(") T " in stat for stat in app.of_threads("stat")))
    assert "it is stopped" in vmprof("attach", app.pid, status=1).stderr
    assert "<module> (app.py:" in vmprof("dump", app.pid).stdout


def test_a_python_that_vmprof_was_not_built_for_says_so(start, new):
    shutil.copy(VMPROF, ".")
    app = start(new, write_script(BUSY), env=WITHOUT_VMPROF)
    errors = run("./vmprof", "attach", "--wait", 30, app.pid, status=1).stderr
    assert f"{new} -m pip install" in errors
    app.finish()


KNOCK = """
import os, socket, sys
os.setuid(int(sys.argv[1]))
line = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
line.connect("\\0" + sys.argv[2])
line.shutdown(socket.SHUT_WR)
print(bool(line.recv(10000)))
"""


def is_answered(app, user):
    (door,) = [name.strip() for name in app.of_threads("comm") if name.startswith("vmprof:")]
    return run(sys.executable, "-c", KNOCK, user, door).stdout == "True\n"


@needs_root
def test_another_user_is_refused(attachable):
    app = attachable(BUSY)
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        os.chmod(folder, 0o755)
        command = shutil.copy(VMPROF, folder)
        assert "belongs to user 0" in run(command, "dump", app.pid, user=NOBODY, status=1).stderr
    # The process checks too: it hangs up on the other user, and answers its own.
    assert [is_answered(app, user) for user in (0, NOBODY)] == [True, False]


@needs_root
def test_users_that_a_namespace_does_not_know_are_not_taken_for_its_own(start, python):
    if run("unshare", "--user", "true", status=None).returncode:
        pytest.skip("no user namespaces here")
    app = start(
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


def jailed(then=""):
    """A busy program whose root is the folder `jail`."""
    imports = "import os, threading, _vmprof, vmprof._capture, vmprof._record"
    return write_script(f"{imports}\nos.chroot('jail')\n{then}\n{BUSY}")


@needs_root
def test_its_tmp_is_found_inside_its_root(start, new):
    # A link to this folder leads us outside the jail, and leads the program inside it.
    link = f"/proc/self/root{Path('outside').resolve()}"
    outside, inside = Path(link), Path(f"jail{link}")
    for folder in outside, inside:
        folder.mkdir(parents=True)
        os.utime(folder, (0, 0))
    Path("jail/tmp").symlink_to(link)
    app = start(new, jailed())
    vmprof("attach", "-d", 0.1, "--wait", 30, app.pid)
    assert outside.stat().st_mtime == 0 < inside.stat().st_mtime
    assert not os.listdir(inside)


@needs_root
@pytest.mark.parametrize("mode", [0o775, 0o1777], ids=oct)
def test_nothing_is_created_where_its_user_could_not(start, new, mode):
    os.makedirs("jail/tmp")
    os.chmod("jail/tmp", mode)
    os.utime("jail/tmp", (0, 0))
    app = start(new, jailed(f"os.setgid({NOBODY}), os.setuid({NOBODY})"))
    is_closed = mode == 0o775
    attach = ["attach", "-d", 0.1, "--wait", 30, app.pid]
    errors = run(VMPROF, *attach, status=int(is_closed), extra_groups=[]).stderr
    assert ("cannot write to its /tmp: Permission denied" in errors) == is_closed
    assert (os.stat("jail/tmp").st_mtime == 0) == is_closed


@needs_root
@pytest.mark.parametrize("command", [["dump"], ["top", "--once"]], ids=" ".join)
def test_its_own_recording_is_read_only_inside_its_root(start, python, command):
    os.mkdir("jail")
    Path("secret.folded").write_text("secret 1000\n")
    record = "vmprof.allow_attach(); own = vmprof.record('/own.vmprof'); own.__enter__()"
    app = start(python.executable, jailed(record))
    eventually(lambda: "spin" in vmprof(*command, app.pid).stdout)
    for replace in lambda path: os.symlink(Path("secret.folded").resolve(), path), os.mkfifo:
        replace("jail/new")
        os.rename("jail/new", "jail/own.vmprof")
        assert "no file in its root" in vmprof(*command, app.pid, status=1, timeout=30).stderr


@pytest.mark.parametrize("link", [os.symlink, os.link], ids=["symbolic", "hard"])
def test_a_link_in_the_outputs_place_is_not_handed_over(start, new, link):
    app = start(new, write_script(f"import os\nprint('ready', flush=True); os.read(0, 1)\n{BUSY}"))
    app.settle()
    Path("other").write_text("kept")
    command = visitor("attach", "-d", 0.3, "--wait", 30, app.pid)
    eventually(
        lambda: "vmprof-attach-" in run("ls", "-l", f"/proc/{command.pid}/fd", status=None).stdout
    )
    link("other", "new")
    os.rename("new", "profile.vmprof")
    app.ask("")
    assert command.wait(60) == 1
    assert Path("other").read_text() == "kept"
