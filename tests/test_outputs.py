"""An output destroys no file that it should not, and holds the samples of one run."""

import contextlib
import os
import signal
import subprocess
import time
from pathlib import Path
from subprocess import PIPE

import pytest

from chance import about, at_least
from harness import ENVIRONMENT, FIXTURES, VMPROF, report, run, vmprof, wait_until, write_script
from pyroscope import StandIn
from stacks import named_stacks, seconds_in

PRECIOUS = "retries = 3\nprint('ran')\n"  # its first line could be a folded stack


def contents(folder="."):
    return {path.name: path.read_bytes() for path in Path(folder).iterdir()}


WRITERS = {
    "record": "vmprof record -o notes -- python -c pass",
    "classic": "python -m vmprof -o notes -m this",
    "rotation": "vmprof record --rotate 5 -o notes -- python -c pass",
    "convert": "vmprof convert in.vmprof -o notes",
    "folded": "vmprof convert in.vmprof -f folded -o notes",
    "view": "vmprof view --no-open in.vmprof -o notes",
    "function": "python -c __import__('vmprof').record('notes').__enter__()",
    "measure": "python -c __import__('vmprof').Profiler().measure('notes')",
}


def command_of(python, line):
    words = [python.executable if word == "python" else word for word in line.split()]
    return [VMPROF, *words[1:]] if words[0] == "vmprof" else words


def refusal(*command):
    before = contents()
    result = run(*command, status=1)
    assert contents() == before
    assert not result.stdout
    return result.stderr


@pytest.mark.core
@pytest.mark.parametrize("writer", WRITERS)
def test_a_file_that_is_no_profile_is_not_replaced(python, writer):
    run(FIXTURES / "synthesize", "in.vmprof")
    Path("notes").write_text(PRECIOUS)
    assert "notes, which is not a profile" in refusal(*command_of(python, WRITERS[writer]))


def test_attach_refuses_before_it_enters_the_process():
    Path("notes").write_text(PRECIOUS)
    with subprocess.Popen(["cat"], stdin=PIPE) as target:
        assert "not a profile" in refusal(VMPROF, "attach", "-o", "notes", target.pid)


@pytest.mark.parametrize(
    "line",
    [
        "vmprof record -o out.vmprof -- python -c pass",
        "vmprof top --once -o out.vmprof -- python -c pass",
        "vmprof diff in.vmprof in.vmprof -o out.html",
        "python -c __import__('vmprof').record('out.html').__enter__()",
    ],
)
def test_the_ending_of_a_link_does_not_vouch_for_its_target(python, line):
    run(FIXTURES / "synthesize", "in.vmprof")
    Path("notes").write_text(PRECIOUS)
    os.symlink("notes", "out.vmprof")
    os.symlink("notes", "out.html")
    assert "which is not a profile" in refusal(*command_of(python, line))


@pytest.mark.parametrize(
    "line",
    [
        "vmprof record -o empty.py -- python empty.py",
        "python -m vmprof -o empty.py ./empty.py",
        "vmprof record -o page.html -- python empty.py --template=page.html",
        "vmprof record --rotate 5 -o in.vmprof -- python empty.py in.vmprof",
        "vmprof top --once -o in.vmprof -- python empty.py in.vmprof",
        "vmprof convert in.vmprof -f folded -o in.vmprof",
        "vmprof convert in.vmprof --focus serve -o in.vmprof",
        "vmprof view --no-open page.html -o page.html",
        "vmprof diff in.vmprof page.html -o page.html",
    ],
)
def test_a_file_that_the_command_names_is_not_replaced(python, line):
    run(FIXTURES / "synthesize", "in.vmprof")
    Path("page.html").write_bytes(Path("in.vmprof").read_bytes())
    Path("empty.py").touch()
    assert "which the command names too" in refusal(*command_of(python, line))


@pytest.mark.parametrize(
    "line",
    [
        "python -m vmprof -o output.log -m this",
        "vmprof record -o output.log -- python -c pass",
        "vmprof view --no-open in.vmprof -o output.log",
        *(
            f"vmprof convert in.vmprof -f {name} -o output.log"
            for name in ("classic", "folded", "pprof", "speedscope", "firefox", "callgrind")
        ),
    ],
)
def test_a_command_replaces_its_own_output_under_any_name(python, line):
    run(FIXTURES / "synthesize", "in.vmprof")
    Path("output.log").touch()
    for _ in range(2):
        os.utime("output.log", (0, 0))
        run(*command_of(python, line))
        assert Path("output.log").stat().st_mtime > 0 < Path("output.log").stat().st_size
    assert sorted(os.listdir()) == ["in.vmprof", "output.log"]


def working_in(function, then=""):
    return f"import work\ndef {function}(): work.spin(0.3)\n{function}()\n{then}"


@contextlib.contextmanager
def recording(python, code, *flags, output="out.vmprof"):
    """Enters once the code has printed a line. The code then waits until the block ends."""
    code += "\nprint(flush=True)\nopen(0).read()"
    command = [*map(str, python.recorder(*flags, output=output)), python.executable, "-c", code]
    pipes = {"stdin": PIPE, "stdout": PIPE, "stderr": PIPE, "text": True}
    with subprocess.Popen(command, env=ENVIRONMENT, start_new_session=True, **pipes) as process:
        try:
            assert process.stdout.readline() == "\n"
            yield process
        finally:
            process.errors = process.communicate(timeout=60)[1]


def who_worked(*profiles):
    functions = vmprof("convert", *profiles, "-f", "folded", "-o", "-").stdout.splitlines()
    seconds = {
        name: sum(int(line.split()[-1]) for line in functions if f";{name} " in line) / 1e6
        for name in ("first", "second")
    }
    assert all(value == 0 or value == about(0.3) for value in seconds.values())
    return [name for name, value in seconds.items() if value]


@pytest.mark.core
def test_a_second_run_goes_beside_one_that_is_being_recorded(python):
    Path("out-2.vmprof").write_text("taken")
    with recording(python, working_in("first")) as first:
        second = python.record("-c", working_in("second"))
        assert (
            "being recorded"
            in vmprof("convert", "out-3.vmprof", "-o", "out.vmprof", status=1).stderr
        )
    assert (first.returncode, first.errors) == (0, "")
    assert second.stderr.endswith("out-3.vmprof\n")
    assert Path("out-2.vmprof").read_text() == "taken"
    assert (who_worked("out.vmprof"), who_worked("out-3.vmprof")) == (["first"], ["second"])


@pytest.mark.core
@pytest.mark.parametrize("existing", [False, True])
def test_a_converted_output_goes_beside_one_that_was_written_meanwhile(python, existing):
    if existing:
        Path("out.folded").write_text("old 1\n")
    with recording(python, working_in("first"), output="out.folded") as first:
        python.record("-c", working_in("second"), output="out.folded")
    assert first.errors.endswith("out-2.folded\n")
    assert (who_worked("out-2.folded"), who_worked("out.folded")) == (["first"], ["second"])


def test_two_rotated_runs_keep_their_own_files(python):
    with recording(python, working_in("first"), "--rotate", 1):
        wait_until(lambda: list(Path().glob("out.2*")))
        python.record("-c", working_in("second"), flags=["--rotate", 1])
    assert who_worked(*Path().glob("out.*")) == ["first"]
    assert who_worked(*Path().glob("out-2.*")) == ["second"]


@pytest.mark.parametrize("ending", ["vmprof", "folded"])
def test_runs_that_start_together_each_get_a_file(python, ending):
    code = "import work; work.spin(0.1); print(flush=True); open(0).read()"
    command = [
        *map(str, python.recorder("-q", output=f"out.{ending}")),
        python.executable,
        "-c",
        code,
    ]
    pipes = {"stdin": PIPE, "stdout": PIPE, "stderr": subprocess.DEVNULL}
    with contextlib.ExitStack() as stack:
        runs = [
            stack.enter_context(subprocess.Popen(command, env=ENVIRONMENT, **pipes))
            for _ in range(6)
        ]
        for each in runs:
            each.stdout.readline()
        for each in runs:
            each.stdin.close()
    assert len(os.listdir()) == 6
    assert all(report(name)["cpu_seconds"] > at_least(0.1) for name in os.listdir())


DAEMON = """
    import os, sys, time
    reader, writer = os.pipe()
    if os.fork():
        os.read(reader, 1)
        sys.exit()
    os.setsid()
    for fd in range(3):
        os.dup2(os.open(os.devnull, os.O_RDWR), fd)
    os.write(writer, b".")
    deadline = time.monotonic() + 60
    while not os.path.exists("go") and time.monotonic() < deadline:
        time.sleep(0.01)
    os.execv(sys.executable, [sys.executable, "-c", sys.argv[1]])
"""


def test_a_daemon_of_an_earlier_run_stays_in_its_own_profile(python):
    python.record(write_script(DAEMON), working_in("first", "open('done', 'w')"))
    with recording(python, working_in("second")):
        Path("go").touch()
        wait_until(Path("done").exists)
    wait_until(lambda: seconds_in(named_stacks(), "first") > at_least(0.3))
    assert (who_worked("out.vmprof"), who_worked("out-2.vmprof")) == (["first"], ["second"])


def test_a_late_process_of_an_earlier_run_stays_out_of_the_next(python):
    """In between, the earlier run has only a process that is not recorded."""
    late = 'until [ -e go ]; do sleep 0.01; done; LD_PRELOAD=$2 exec "$0" -c "$1"'
    start = f"""exec >&- 2>&-; saved=$LD_PRELOAD
        LD_PRELOAD= timeout 60 sh -c '{late}' "$0" "$1" "$saved" &"""
    run(
        *python.recorder(),
        "sh",
        "-c",
        start,
        python.executable,
        working_in("first", "open('done', 'w')"),
    )
    with recording(python, working_in("second")):
        Path("go").touch()
        wait_until(Path("done").exists)
    assert ["second"] in map(who_worked, Path().glob("*.vmprof"))


@pytest.mark.parametrize(
    ("flags", "said"),
    [
        (["-o", "out.folded"], "so out.folded lacks the rest"),
        (["-s"], "so the report lacks the rest"),
        (["--rotate", 60], "rotation has ended"),
        ([], None),
    ],
)
def test_a_daemon_that_is_cut_short_is_mentioned(python, flags, said):
    try:
        errors = vmprof("record", *flags, "--", python.executable, write_script(DAEMON), "").stderr
    finally:
        Path("go").touch()
    assert said in errors if said else "vmprof:" not in errors


@pytest.mark.parametrize("kill", [os.kill, os.killpg])
def test_a_killed_run_that_recorded_nothing_gives_the_old_profile_back(python, kill):
    Path("out.vmprof").write_text("precious")
    command = [
        *map(str, python.recorder()),
        FIXTURES / "unrecorded",
        "/bin/sh",
        "-c",
        "echo; read line",
    ]
    pipes = {"stdin": PIPE, "stdout": PIPE}
    with subprocess.Popen(command, env=ENVIRONMENT, start_new_session=True, **pipes) as process:
        process.stdout.readline()
        # Once the launcher has let go of its input, it has also started its helper.
        wait_until(lambda: os.readlink(f"/proc/{process.pid}/fd/0") == os.devnull)
        kill(process.pid, signal.SIGKILL)
    if kill is os.killpg:  # nothing of that run is left to clean up, so the next one does
        run("flock", "out.vmprof", "true")  # its collector takes a moment to notice
        vmprof("record", "-o", "out.vmprof", "--", "no-such-command", status=127)
    wait_until(lambda: os.listdir() == ["out.vmprof"])
    assert Path("out.vmprof").read_text() == "precious"


def test_a_killed_run_leaves_its_profile_and_no_other_file(python):
    Path("out.vmprof").write_text("old")
    with recording(python, working_in("first", "work.spin(0.3)")) as process:
        process.kill()
    wait_until(lambda: os.listdir() == ["out.vmprof"])
    assert seconds_in(named_stacks(), "first") > at_least(0.3)


def test_an_early_interrupt_leaves_one_whole_file(python):
    command = [*map(str, python.recorder()), "sleep", "60"]
    for delay in range(60):
        Path("out.vmprof").write_text("precious")
        with subprocess.Popen(command, env=ENVIRONMENT, stderr=subprocess.DEVNULL) as process:
            time.sleep(delay / 20_000)
            process.send_signal(signal.SIGINT)
        assert process.returncode == -signal.SIGINT
        assert os.listdir() == ["out.vmprof"]
        assert contents() == {"out.vmprof": b"precious"} or report("out.vmprof")["processes"]


@pytest.fixture
def elsewhere():
    """A folder that the output must never reach. A file of each name is waiting there."""
    os.mkdir("profiles")
    os.mkdir("elsewhere")
    for name in ("out.vmprof", "out.folded", "out.20200101T000000Z.vmprof", "1.prof"):
        run(FIXTURES / "synthesize", f"elsewhere/{name}")
    before = contents("elsewhere")
    yield
    assert contents("elsewhere") == before


OVER_THE_OUTPUT = "'profiles/new'); os.rename('profiles/new', 'profiles/out.{0}')"
SWAPS = {
    "symlink": "os.symlink('../elsewhere/out.{0}', " + OVER_THE_OUTPUT,
    "hard link": "os.link('elsewhere/out.{0}', " + OVER_THE_OUTPUT,
    "folder": "os.rename('profiles', 'moved'); os.symlink('elsewhere', 'profiles')",
}


def swapping(change, linger=0):
    """The swap is made by a program that is not recorded, so only the launcher can follow it."""
    rest = f"import os, time; {change}; time.sleep({linger})"
    return working_in(
        "first",
        f"import os; os.execve(os.sys.executable, [os.sys.executable, '-c', {rest!r}], {{}})",
    )


@pytest.mark.usefixtures("elsewhere")
@pytest.mark.parametrize("swap", SWAPS)
@pytest.mark.parametrize("kind", ["vmprof", "folded", "rotated"])
def test_a_link_that_appears_during_the_run_is_not_followed(python, swap, kind):
    ending = "folded" if kind == "folded" else "vmprof"
    flags = ["--rotate", 1, "--max-disk", "64K"] if kind == "rotated" else []
    code = swapping(SWAPS[swap].format(ending), 1.3 if flags else 0)
    python.record("-c", code, flags=flags, output=f"profiles/out.{ending}")
    if swap == "folder":
        assert who_worked("moved") == ["first"]
    elif kind == "folded":
        assert who_worked("profiles/out-2.folded") == ["first"]


@pytest.mark.usefixtures("elsewhere")
def test_a_link_in_the_place_of_pypys_folder_is_not_followed(python):
    link = "os.symlink('../elsewhere', f'profiles/out.vmprof.pypy-{os.getpid()}')"
    python.record("-c", swapping(link), output="profiles/out.vmprof")
    assert "serve" not in vmprof("report", "profiles/out.vmprof").stdout


@pytest.mark.usefixtures("elsewhere")
def test_a_link_in_the_place_of_the_temporary_file_is_not_followed(python):
    link = "os.chdir('profiles'); [name] = os.listdir(); os.remove(name)"
    link += "; os.symlink('../elsewhere/out.vmprof', name)"
    result = python.record("-c", swapping(link), output="out.folded", env={"TMPDIR": "profiles"})
    assert "cannot read" in result.stderr
    assert not Path("out.folded").exists()


@pytest.mark.usefixtures("elsewhere")
def test_a_link_in_the_place_of_a_segment_is_not_pushed(python):
    stamp = time.strftime("%Y%m%dT%H%M%SZ", time.gmtime(time.time() - 60))
    link = f"os.symlink('../elsewhere/out.vmprof', 'profiles/out.{stamp}.unsent.vmprof')"
    with StandIn() as server:
        flags = ["--push", server.url, "--service", "shop"]
        assert not python.record(
            "-c", swapping(link), flags=flags, output="profiles/out.vmprof"
        ).stderr
    assert Path(f"profiles/out.{stamp}.unsent.vmprof").is_symlink()
    assert server.accepted


@pytest.mark.parametrize("existing", [False, True])
@pytest.mark.parametrize("name", ["out.vmprof", "out.folded"])
def test_a_link_that_was_there_at_the_start_is_followed(python, name, existing):
    os.mkdir("kept")
    os.symlink(f"kept/{name}", name)
    if existing:
        Path("kept", name).write_text("old")
    python.record("-c", working_in("first"), output=name)
    assert Path(name).is_symlink()
    assert who_worked("kept") == ["first"]


@pytest.mark.skipif(bool(os.geteuid()), reason="needs root, on Linux itself")
def test_root_does_not_follow_a_link_that_another_user_left():
    os.symlink("created", "out.vmprof")
    os.lchown("out.vmprof", 65534, 65534)
    result = vmprof("record", "-o", "out.vmprof", "--", "true", status=1)
    assert "another user's link" in result.stderr
    assert os.listdir() == ["out.vmprof"]
