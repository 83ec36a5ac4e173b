"""The waiting `vmprof record` does not show: in the status, the descriptors or the process id."""

import contextlib
import os
import select
import shutil
import signal
import struct
import subprocess
from pathlib import Path
from subprocess import PIPE

import pytest

from harness import ENVIRONMENT, FIXTURES, VMPROF, run, vmprof, wait_until, write_script

LAUNCHERS = {
    "direct": ["record"],
    "converted": ["record", "-o", "out.folded"],
    "summary": ["record", "-s"],
    "rotated": ["record", "--rotate", "60"],
    "top": ["top", "--once"],
}
each_launcher = pytest.mark.parametrize("launcher", LAUNCHERS.values(), ids=LAUNCHERS)


@contextlib.contextmanager
def started(*command, **options):
    """The command runs until its input ends."""
    options = {"stdin": PIPE, "stdout": PIPE, "start_new_session": True, **options}
    with subprocess.Popen([VMPROF, *map(str, command)], env=ENVIRONMENT, **options) as process:
        try:
            yield process
            process.stdin.close()
            assert process.wait(60) == 0
        finally:
            process.kill()


@each_launcher
@pytest.mark.parametrize("status", [0, 3])
def test_with_nothing_recorded_the_status_stays_and_no_cause_is_guessed(launcher, status):
    shutil.copy(FIXTURES / "unrecorded", "tool")  # it is gone by the end, and so is the evidence
    command = ["./tool", "/bin/sh", "-c", f"/bin/rm tool; exit {status}"]
    result = vmprof(*launcher, "--", *command, status=status)
    assert result.stderr == "vmprof: nothing was recorded\n"
    assert os.listdir() == []


def test_an_ordinary_executable_is_not_blamed():
    shutil.copy(FIXTURES / "unrecorded", "tool")
    shutil.copy(shutil.which("env"), "dynamic")
    result = vmprof("record", "--", "./tool", shutil.which("mv"), "dynamic", "tool")
    assert result.stderr == "vmprof: nothing was recorded\n"


def test_a_static_interpreter_is_found_through_the_path_and_a_script():
    Path("tool").write_text(f"#! {FIXTURES}/static_program -x\n")
    Path("tool").chmod(0o755)
    result = vmprof("record", "--", "tool", env={"PATH": f"/nowhere:{os.getcwd()}"})
    cause = f"{FIXTURES}/static_program is statically linked"
    assert result.stderr == f"vmprof: nothing was recorded: {cause}\n"


@pytest.mark.parametrize("cause", ["is built for another CPU", "is built for another C library"])
def test_a_foreign_executable_is_named(cause):
    """The program puts one in its own place, since this machine could not run it."""
    foreign = bytearray(Path(shutil.which("env")).read_bytes())
    if "CPU" in cause:
        struct.pack_into("<H", foreign, 18, 243)  # RISC-V
    else:
        foreign = foreign.replace(b"/ld-linux", b"/ld-musl-", 1)
    Path("foreign").write_bytes(foreign)
    Path("foreign").chmod(0o755)
    shutil.copy(FIXTURES / "unrecorded", "tool")
    result = vmprof("record", "--", "./tool", shutil.which("mv"), "foreign", "tool")
    assert result.stderr == f"vmprof: nothing was recorded: ./tool {cause}\n"


@pytest.mark.skipif(bool(os.geteuid()), reason="needs root, on Linux itself")
@pytest.mark.parametrize(("mode", "cause"), [(0o4755, "setuid"), (0o2755, "setgid")])
def test_a_program_that_gains_privileges_is_named(mode, cause):
    shutil.copy(shutil.which("true"), "tool")
    os.chown("tool", 65534, 65534)
    os.chmod("tool", mode)
    result = vmprof("record", "--", "./tool")
    assert result.stderr.endswith(f"vmprof: nothing was recorded: ./tool is {cause}\n")


def test_a_first_write_that_fails_is_not_blamed_on_the_program(python):
    limited = ["sh", "-c", 'ulimit -f 0; exec "$@"', "sh"]
    result = run(*limited, *python.recorder(), python.executable, "-c", "print('ran')")
    assert result.stdout == "ran\n"
    assert all("File too large" in line for line in result.stderr.splitlines())
    assert "nothing was recorded" in result.stderr


def test_a_conversion_that_fails_leaves_the_status_and_the_recording(python):
    os.mkdir("gone")
    code = "import os, work; work.spin(0.05); os.rmdir('gone')"
    result = python.record("-c", code, output="gone/out.folded", env={"TMPDIR": os.getcwd()})
    [recording] = Path().resolve().iterdir()
    assert "cannot write" in result.stderr
    assert f"the recording is in {recording}" in result.stderr


@pytest.mark.parametrize("launcher", ["summary", "top"])
def test_a_report_that_nobody_reads_leaves_the_status(python, launcher):
    with started(*LAUNCHERS[launcher], "--", python.executable, "-c", "open(0).read()") as process:
        process.stdout.close()


@each_launcher
def test_a_pipe_ends_when_the_program_closes_it(python, launcher):
    reader, writer = os.pipe()
    code = f"import os; os.close({writer}); os.close(1); os.close(2); os.read(0, 1)"
    command = [*launcher, "--", python.executable, "-c", code]
    with started(*command, pass_fds=[writer], stderr=PIPE) as process, open(reader) as extra:
        os.close(writer)
        prints_report = launcher in (LAUNCHERS["summary"], LAUNCHERS["top"])
        for pipe in [extra, process.stderr] + [process.stdout] * (not prints_report):
            assert select.select([pipe], [], [], 60)[0]
            assert not pipe.read()


def test_stderr_serves_our_messages_while_the_program_keeps_it_under_any_number(python):
    code = "import os, time; os.dup(2); os.close(2); os.remove('out.vmprof'); time.sleep(0.5)"
    assert "moved or removed" in python.record("-c", code).stderr


def test_an_output_that_is_a_descriptor_stays_open(python):
    command = ["sh", "-c", 'exec "$@" 7>seven', "sh", *python.recorder(output="/dev/fd/7")]
    run(*command, python.executable, "-c", "import work; work.spin(0.1)")
    assert "spin" in vmprof("report", "seven").stdout


def test_closed_streams_stay_closed_and_do_not_get_our_files(python):
    code = "import os, work; work.spin(0.1); exit(sum(map(os.path.exists, os.sys.argv[1:])))"
    command = ["sh", "-c", 'exec "$@" <&- >&- 2>&-', "sh", *python.recorder()]
    run(*command, python.executable, "-c", code, "/dev/fd/0", "/dev/fd/1", "/dev/fd/2")
    assert "spin" in vmprof("report", "out.vmprof").stdout


@pytest.mark.parametrize("name", ["LISTEN_PID", "WATCHDOG_PID", "SYSTEMD_EXEC_PID"])
def test_a_service_managers_variable_names_the_program_if_it_named_the_launcher(python, name):
    script = write_script(f"import os; print(os.environ['{name}'], os.getpid())")
    command = [*python.recorder(), python.executable, script]
    named, own = run("sh", "-c", f'{name}=$$ exec "$@"', "sh", *command).stdout.split()
    assert named == own
    assert run(*command, env={name: "1"}).stdout.split()[0] == "1"


def is_stopped(pid):
    return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2].startswith("T")


@pytest.mark.parametrize("stop", [os.kill, os.killpg])
@pytest.mark.parametrize("resume", [os.kill, os.killpg])
def test_the_program_stops_and_resumes_with_the_started_process(python, stop, resume):
    code = "import os; print(os.getpid(), flush=True); os.read(0, 1)"
    with started("record", "--", python.executable, "-c", code) as process:
        program = int(process.stdout.readline())
        for _ in range(2):
            stop(process.pid, signal.SIGSTOP)
            wait_until(lambda: is_stopped(program))
            resume(process.pid, signal.SIGCONT)
            wait_until(lambda: not is_stopped(program))
