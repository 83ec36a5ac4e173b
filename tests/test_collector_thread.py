"""A collector on a thread shares the program's descriptors, and neither side is harmed by that."""

import subprocess
import textwrap

import pytest

from chance import at_least
from harness import (
    ENVIRONMENT,
    FIXTURES,
    POSIX,
    PROGRAMS,
    QEMU,
    VMPROF,
    WINDOWS,
    forbidding,
    report,
    run,
    wait_until,
    write_script,
)
from stacks import named_stacks, seconds_in

pytestmark = pytest.mark.skipif(WINDOWS or POSIX or QEMU, reason="needs Linux itself")
KEEPING = FIXTURES / "libkeeping.so"


def enabled(source):
    return write_script(
        "import os, resource, vmprof\nfrom work import spin\n"
        "def descriptors(): return set(os.listdir('/proc/self/fd'))\n"
        "output = os.open('out.prof', os.O_WRONLY | os.O_CREAT)\n"
        "before = descriptors()\n"
        "vmprof.enable(output, period=0.001)\n"
        f"{textwrap.dedent(source)}\n"
        "vmprof.disable()\n"
    )


def test_an_allocator_keeps_its_descriptor(python):
    python(enabled("spin(0.3)"), env={"LD_PRELOAD": str(KEEPING)})
    assert seconds_in(named_stacks("out.prof"), "spin") > at_least(0.3)


def test_an_allocator_keeps_its_descriptor_in_a_prepared_process(python):
    script = write_script("""
        import select
        from work import spin
        print("ready", flush=True)
        while not select.select([0], [], [], 0)[0]:
            spin(0.01)
    """)
    command = [VMPROF, "attachable", "--", python.executable, script]
    env = {**ENVIRONMENT, "LD_PRELOAD": str(KEEPING)}
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=env) as app:
        assert app.stdout.readline() == b"ready\n"
        # Without ptrace, only the listener can answer.
        run(*forbidding("ptrace"), VMPROF, "attach", "-d", 0.5, "-o", "out.vmprof", app.pid)
    assert app.returncode == 0
    assert seconds_in(named_stacks(), "spin") > 0


def test_it_keeps_one_descriptor_and_a_forked_child_none(python):
    source = """
        spin(0.2)
        print(len(set.intersection(*(descriptors() for _ in range(50))) - before), flush=True)
        if not os.fork():
            print([fd for fd in descriptors() - before if int(fd) > 10], flush=True)
            os._exit(0)
        os.wait()
    """
    assert python(enabled(source)).stdout == "1\n[]\n"


def test_a_program_that_closes_the_collectors_descriptor_gets_none_of_its_bytes(python):
    source = """
        spin(0.1)
        ours = max(map(int, descriptors()))
        os.dup2(os.open("own", os.O_WRONLY | os.O_CREAT), ours)
        def afterwards(): spin(0.4)
        afterwards()
        import atexit
        atexit.register(lambda: print(os.fstat(ours).st_size))
    """
    assert python(enabled(source)).stdout == "0\n"
    assert seconds_in(named_stacks("out.prof"), "afterwards") > at_least(0.4)


def test_a_program_with_no_descriptor_left_is_recorded(python):
    source = """
        resource.setrlimit(resource.RLIMIT_NOFILE, (3, 3))
        spin(0.4)
    """
    assert python(enabled(source)).stderr == ""
    assert seconds_in(named_stacks("out.prof"), "spin") > at_least(0.4)


def test_a_daemon_with_callbacks_stays_in_its_run(installed):
    assert installed.record(installed.compile(PROGRAMS / "vm" / "daemon.c")).returncode == 0
    wait_until(lambda: report("out.vmprof")["complete"])
    assert seconds_in(named_stacks(), "serve") > at_least(0.5)
