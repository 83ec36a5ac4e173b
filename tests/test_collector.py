"""The collector in a process of its own: what the program is spared, and what either survives."""

import os
import re
import signal
import socket
import subprocess
from pathlib import Path

import pytest

from chance import about, at_least
from harness import (
    ENVIRONMENT,
    FIXTURES,
    POSIX,
    QEMU,
    WINDOWS,
    forbidding,
    report,
    run,
    wait_until,
    write_script,
)
from stacks import named_stacks, seconds_in

pytestmark = pytest.mark.skipif(bool(WINDOWS or POSIX or QEMU), reason="needs Linux itself")

FOOTPRINT = """
    import contextlib, os, sys, vmprof, vmprof._capture, vmprof._profile, _vmprof, work
    block = vmprof.record("out.vmprof") if sys.argv[1:] else contextlib.nullcontext()
    with block:
        work.spin(0.2)
        try:
            children = os.waitpid(-1, os.WNOHANG)
        except ChildProcessError:
            children = None
        print(len(os.listdir("/proc/self/task")), sorted(os.listdir("/proc/self/fd")), children)
"""


@pytest.mark.parametrize("launcher", ["command", "function"])
def test_the_program_gets_no_thread_descriptor_or_child(python, launcher):
    script = write_script(FOOTPRINT)
    recorded = python.record(script) if launcher == "command" else python(script, "in a block")
    assert recorded.stdout == python(script).stdout == "1 ['0', '1', '2', '3'] None\n"
    assert seconds_in(named_stacks(), "spin") > at_least(0.2)


def test_it_adds_little_address_space_and_less_under_a_limit(python):
    def added_bytes(*limit):
        command = ["cat", "/proc/self/statm"]
        plain, recorded = run(*limit, *command), run(*limit, *python.recorder(), *command)
        pages = int(recorded.stdout.split()[0]) - int(plain.stdout.split()[0])
        return pages * os.sysconf("SC_PAGESIZE")

    assert 0 < added_bytes("prlimit", f"--as={200 << 20}") < added_bytes() <= 16 << 20


def test_the_programs_allocator_is_never_called(python):
    scarcity = {"LD_PRELOAD": str(FIXTURES / "libscarce.so"), "SCARCE_FOR": "1000000"}

    def fewest_allocations(*launcher):
        for allowed in range(1, 100):
            Path("refused").unlink(missing_ok=True)
            settings = [f"{name}={value}" for name, value in scarcity.items()]
            run(*launcher, "env", *settings, f"SCARCE_AT={allowed}", "true")
            if not Path("refused").exists():
                return allowed
        pytest.fail("it never stopped allocating")

    assert fewest_allocations(*python.recorder()) == fewest_allocations()
    assert report("out.vmprof")["processes"][-1]["command"] == "true"


def waiting_program(python, before="", after=""):
    waiting = "print(os.environ['VMPROF_RECORD'], flush=True); input()"
    code = f"import os, work; {before}\n{waiting}\n{after}"
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    command = [*map(str, python.recorder()), python.executable, "-c", code]
    process = subprocess.Popen(command, env=ENVIRONMENT, text=True, **pipes)
    name, _, _, pid, _ = (
        int(field, 16) for field in process.stdout.readline().split()[3].split(":")
    )
    return process, f"{name:016x}"[::-1], pid


@pytest.mark.parametrize("fate", [signal.SIGKILL, signal.SIGSTOP])
def test_the_program_outlives_its_collector(python, fate):
    after = "work.spin(0.3); os.system('true'); print('done')"
    process, name, collector = waiting_program(python, "work.spin(0.3)", after)
    with process:
        wait_until(lambda: Path("out.vmprof").stat().st_size)
        os.kill(collector, fate)
        output, remarks = process.communicate("\n", timeout=60)
    if fate == signal.SIGSTOP:
        os.kill(collector, signal.SIGKILL)
    Path(f"/tmp/.vmprof-{name}").unlink(missing_ok=True)
    assert (process.returncode, output) == (0, "done\n")
    assert re.fullmatch("vmprof: the collector (has died|does not answer), .*\n", remarks)
    assert not report("out.vmprof")["complete"]


def test_only_a_process_with_the_runs_token_can_join(python):
    def join(variable):
        preload = str(Path(python.recorder()[0]).with_name("libvmprof-preload.so"))
        code = "import work; work.spin(0.1)"
        python("-c", code, env={"LD_PRELOAD": preload, "VMPROF_RECORD": variable})

    process, name, _ = waiting_program(
        python, "open('variable', 'w').write(os.environ['VMPROF_RECORD'])"
    )
    with process, socket.socket(socket.AF_UNIX) as silent:
        silent.connect(f"\0tmp/.vmprof-{name}")
        variable = Path("variable").read_text()
        join(re.sub(":[0-9a-f]+:", ":1:", variable, count=1))
        join(variable)
        process.communicate("\n", timeout=60)
    assert len(report("out.vmprof")["processes"]) == 2
    assert seconds_in(named_stacks(), "spin") == about(0.1)


def test_a_process_that_scribbles_on_its_ring_loses_only_its_own_samples(python):
    script = write_script("""
        import ctypes, os, random, work
        def innocent(): work.spin(0.4)
        def guilty():
            [line] = [line for line in open("/proc/self/maps") if "memfd:vmprof" in line]
            start, end = (int(word, 16) for word in line.split()[0].split("-"))
            for _ in range(8):
                work.spin(0.05)
                ctypes.memmove(start, random.Random(1).randbytes(8192), 8192)
        if not os.fork():
            guilty()
            os._exit(0)
        innocent()
        print(os.wait()[1])
    """)
    assert python.record(script).stdout == "0\n"
    assert seconds_in(named_stacks(), "innocent") == about(0.4)
    assert report("out.vmprof")["lost_by_reason"]["damaged"]


def test_a_kill_loses_no_sample_however_many_threads_are_busy(python):
    script = write_script("""
        import os, signal, threading, time, work
        os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
        for _ in range(40):
            threading.Thread(target=work.awkward, args=["work_for_ever"]).start()
        while time.process_time() < 2:
            time.sleep(0.01)
        print(time.process_time(), flush=True)
        os.kill(os.getpid(), signal.SIGKILL)
    """)
    used = float(python.record(script, status=-signal.SIGKILL).stdout)
    # A thread that is pushed aside at a tick takes that sample at its next turn, which never comes.
    assert report("out.vmprof")["cpu_seconds"] > used - 40 * 0.012


def test_the_rate_falls_and_each_phase_keeps_its_share(python):
    script = write_script("""
        import work
        def early(): work.spin(2)
        def middle(): work.spin(7.5)
        def late(): work.spin(1.5)
        early(), middle(), late()
    """)
    python.record(script)
    stacks = named_stacks()
    for name, seconds in {"early": 2, "middle": 7.5, "late": 1.5}.items():
        assert seconds_in(stacks, name) == about(seconds)
    assert report("out.vmprof", "--focus", "^early$")["rate_hz"] > 200
    assert report("out.vmprof", "--focus", "^late$")["rate_hz"] == pytest.approx(99, rel=0.25)


def test_no_signal_of_the_programs_merges_with_ours(python):
    """Go pre-empts a thread with SIGURG, and sends no other until that one has arrived."""
    script = write_script("""
        import os, signal, threading, time, work
        arrived, main = [], threading.get_ident()
        signal.signal(signal.SIGURG, lambda *_: arrived.append(1))
        while time.thread_time() < 1:
            count = len(arrived)
            signal.pthread_kill(main, signal.SIGURG)
            assert len(arrived) == count + 1
    """)
    python.record(script, flags=["-p", "0.0001"])
    assert report("out.vmprof")["cpu_seconds"] > 0.7


def test_an_ignored_signal_stays_ignored_in_the_next_program(python):
    command = ["sh", "-c", "trap '' URG WINCH; exec env -i /bin/grep SigIgn /proc/self/status"]
    assert run(*python.recorder(), *command).stdout == run(*command).stdout


@pytest.mark.parametrize("setter", ["launcher's parent", "program", "function's caller"])
def test_a_filter_that_kills_for_perf_kills_nothing(python, setter):
    sandbox, code = forbidding("perf_event_open,kill"), "import work; work.spin(0.2)"
    command = {
        "launcher's parent": [*sandbox, *python.recorder()],
        "program": [*python.recorder(), *sandbox],
        "function's caller": sandbox,
    }[setter]
    if setter == "function's caller":
        code = f"import vmprof\nwith vmprof.record('out.vmprof'): {code}"
    assert not run(*command, python.executable, "-c", code).stderr
    assert seconds_in(named_stacks(), "spin") > at_least(0.2)


def test_a_child_with_a_preloaded_library_of_its_own_is_recorded(python):
    library = FIXTURES / "libthread_storage.so"
    code = (
        "import work; work.spin(0.2); print('libthread_storage' in open('/proc/self/maps').read())"
    )
    result = run(*python.recorder(), "env", f"LD_PRELOAD={library}", python.executable, "-c", code)
    assert result.stdout == "True\n"
    assert seconds_in(named_stacks(), "spin") > at_least(0.2)


@pytest.mark.parametrize("denied", ["", "perf_event_open"])
def test_a_kernel_whose_timers_could_interrupt_a_call_gets_none(python, denied):
    code = "import work; work.spin(0.2); print(repr(open('/proc/self/timers').read()))"
    old_kernel = ["setarch", "--uname-2.6", *forbidding(denied)]
    result = run(*old_kernel, *python.recorder(), python.executable, "-c", code)
    assert result.stdout == "''\n"
    assert "CPU timers can interrupt system calls" in result.stderr
    assert "CPU timers can interrupt system calls" in report("out.vmprof")["trust"]


def test_a_child_of_an_earlier_block_stays_out_of_the_next(python):
    script = write_script("""
        import os, vmprof, work
        def first(): work.spin(0.6)
        def second(): work.spin(0.2)
        with vmprof.record("out.vmprof"):
            if not os.fork():
                first()
                os._exit(0)
        with vmprof.record("out.vmprof"):
            second()
        os.wait()
    """)
    python(script)
    assert report("out.vmprof")["complete"]
    assert not seconds_in(named_stacks(), "first")
    assert seconds_in(named_stacks(), "second") > at_least(0.2)
