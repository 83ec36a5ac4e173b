"""A service that starts as root and then gives that up is recorded to its end."""

import os
import re
import textwrap
from pathlib import Path

import pytest

from chance import at_least
from harness import POSIX, QEMU, ROOT, WINDOWS, report, write_script
from stacks import named_stacks, seconds_in
from targets import BUSY, children_of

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
    assert seconds_in(named_stacks(), "in_child") > at_least(0.3)
    assert report("out.vmprof")["complete"]


@pytest.mark.parametrize("change", BECOME.values(), ids=BECOME)
def test_it_follows_rotation(python, change):
    os.mkdir("profiles", 0o700)
    python.record(service(change, "spin(2.5)"), flags=["--rotate", 1], output="profiles/app.vmprof")
    assert sum(report(piece)["samples"] > 0 for piece in Path("profiles").iterdir()) >= 2
    assert report("profiles")["cpu_seconds"] > at_least(2.5)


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
    assert seconds_in(named_stacks(), "afterwards") > at_least(0.1)
    assert report("out.vmprof")["complete"]


@pytest.mark.parametrize("link", ["symlink", "link"])
def test_a_link_in_the_files_place_is_not_written(python, link):
    Path("other").write_text("kept")
    change = f"os.remove('out.vmprof'), os.{link}('other', 'out.vmprof'), os.setuid(65534)"
    python.record(service(change, "os.wait() if os.fork() else spin(0.2)"), status=None)
    assert Path("other").read_text() == "kept"


GREET = """
import socket, struct, sys
client = socket.socket(socket.AF_UNIX, socket.SOCK_STREAM)
client.connect(sys.argv[1])
version, relay, wrong_token = int(sys.argv[2]), 2, (1, 2)
client.sendall(struct.pack("IIQQII", version, relay, *wrong_token, 0, 0))
print(client.recv(1))
"""


def test_only_the_runs_own_processes_can_write_to_its_file(start_target, python):
    app = start_target(*python.recorder("-q"), python.executable, write_script(BUSY))
    [collector] = [
        pid for pid in children_of(app.pid) if "collect" in Path(f"/proc/{pid}/comm").read_text()
    ]
    own = {os.path.basename(os.path.realpath(fd)) for fd in Path(f"/proc/{collector}/fd").iterdir()}
    rows = map(str.split, Path("/proc/net/unix").read_text().splitlines())
    [path] = {row[7] for row in rows if f"socket:[{row[6]}]" in own and row[-1][0] == "/"}
    shared = (ROOT / "src" / "recorder" / "shared.h").read_text()
    version = re.search(r"VP_SHARED_VERSION\W+(\d+)", shared)[1]
    # The collector would keep the connection of a process that had the token.
    assert python("-c", GREET, path, version).stdout == "b''\n"
    app.finish()
    assert report("out.vmprof")["complete"]
