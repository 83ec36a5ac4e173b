"""An output destroys no file that it should not, and holds the samples of one run."""

import contextlib
import os
import signal
import subprocess
import time
from pathlib import Path
from subprocess import PIPE

import pytest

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
    assert all(value == 0 or value == pytest.approx(0.3, abs=0.1) for value in seconds.values())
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
    code = "import work; work.spin(0.05); print(flush=True); open(0).read()"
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
    assert all(report(name)["cpu_seconds"] > 0.04 for name in os.listdir())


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
    wait_until(lambda: seconds_in(named_stacks(), "first") > 0.25)
    assert (who_worked("out.vmprof"), who_worked("out-2.vmprof")) == (["first"], ["second"])


