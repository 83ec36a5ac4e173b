"""A service that starts as root and then gives that up is recorded to its end."""

import os
import subprocess
import textwrap
from pathlib import Path
from subprocess import PIPE

import pytest

from harness import ENVIRONMENT, POSIX, QEMU, WINDOWS, report, write_script
from stacks import named_stacks, seconds_in

pytestmark = pytest.mark.skipif(
    bool(os.geteuid() or WINDOWS or POSIX or QEMU), reason="needs root, on Linux itself"
)
BECOME = {"another user": "os.setuid(65534)", "another root": "os.chroot('jail')"}


def service(change, rest):
    os.mkdir("jail")
    return write_script(f"import os\nfrom work import spin\n{change}\n{textwrap.dedent(rest)}")


@pytest.mark.parametrize("change", BECOME.values(), ids=BECOME)
def test_its_children_are_recorded(python, change):
    rest = """
        def in_child(): spin(0.3)
        os.wait() if os.fork() else in_child()
    """
    assert not python.record(service(change, rest), flags=["-q"]).stderr
    assert seconds_in(named_stacks(), "in_child") > 0.2
    assert report("out.vmprof")["complete"]


@pytest.mark.parametrize("change", BECOME.values(), ids=BECOME)
def test_it_follows_rotation(python, change):
    os.mkdir("profiles", 0o700)
    python.record(service(change, "spin(2.5)"), flags=["--rotate", 1], output="profiles/app.vmprof")
    assert sum(report(piece)["samples"] > 0 for piece in Path("profiles").iterdir()) >= 2
    assert report("profiles")["cpu_seconds"] > 2.2


CHANGES = ["setuid(1)", "seteuid(1)", "setreuid(1, 1)", "setresuid(1, 1, 1)", "setgroups([])"]
CHANGES += [*(call.replace("uid", "gid") for call in CHANGES[:4]), "initgroups('nobody', 1)"]


@pytest.mark.parametrize("call", CHANGES)
def test_capabilities_that_only_its_own_thread_has(python, call):
    change = """
import ctypes
libc, KEEP_CAPABILITIES = ctypes.CDLL(None), 8
header, sets = (ctypes.c_uint * 2)(0x20080522), (ctypes.c_uint * 6)()
libc.capget(header, sets), libc.prctl(KEEP_CAPABILITIES, 1), os.setuid(65534)
assert not libc.capset(header, sets)"""
    script = service(change, f"os.{call}\ndef afterwards(): spin(0.1)\nafterwards()")
    assert not python.record(script, env={"VMPROF_ATTACH": "1"}).stderr
    assert seconds_in(named_stacks(), "afterwards") > 0.05
    assert report("out.vmprof")["complete"]


@pytest.mark.parametrize("link", ["symlink", "link"])
def test_a_link_in_the_files_place_is_not_lent(python, link):
    Path("other").write_text("kept")
    change = f"os.remove('out.vmprof'), os.{link}('other', 'out.vmprof'), os.setuid(65534)"
    python.record(service(change, "os.wait() if os.fork() else spin(0.2)"), status=None)
    assert Path("other").read_text() == "kept"


ASK = """
import socket, sys
line = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
line.connect("\\0" + sys.argv[1])
print(len(socket.recv_fds(line, 1, 1)[1]))
"""


def test_only_the_runs_own_processes_are_lent_the_file(python):
    inside = f"import sys; print(flush=True); sys.argv.append(input()); exec({ASK!r})"
    command = [*map(str, python.recorder()), python.executable, "-c", inside]
    with subprocess.Popen(command, stdin=PIPE, stdout=PIPE, text=True, env=ENVIRONMENT) as recorder:
        recorder.stdout.readline()
        own = {os.readlink(fd) for fd in Path(f"/proc/{recorder.pid}/fd").iterdir()}
        rows = map(str.split, Path("/proc/net/unix").read_text().splitlines())
        [name] = [row[7][1:] for row in rows if row[7:] and f"socket:[{row[6]}]" in own]
        assert python("-c", ASK, name).stdout == "0\n"
        assert recorder.communicate(name, timeout=60)[0] == "1\n"
