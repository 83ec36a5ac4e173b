"""Many threads or processes: what a kill loses, what a collector bears, how long dump takes.

python bench/crowds.py [kill] [processes] [dump]
"""

import os
import signal
import statistics
import subprocess
import time

from measuring import HERE, run_parts, show
from profilers import OURS, py_spy
from running import PROGRAM_CORE, cpu_seconds, running

from harness import DEFAULT_PYTHON, VMPROF, report
from harness import run as run_to_end

CROWD = [DEFAULT_PYTHON, HERE / "programs" / "crowd.py"]
PIPES = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}


def kill() -> None:
    """The collector shares the one core, where it gets a hundredth of the time."""
    missing, lost = [], 0
    # The lives differ, so that the kills fall at different times after the last write.
    for seconds in 2.0, 2.3, 2.6:
        with running() as run:
            recorded = OURS.command(*CROWD, "busy_threads", 100, period=None)
            pid = int(
                run.start("taskset", "-c", PROGRAM_CORE, *recorded, **PIPES).stdout.readline()
            )
            time.sleep(seconds)
            run.processes()
            used = cpu_seconds(pid)
            os.kill(pid, signal.SIGKILL)
            run.wait()
        summary = report(OURS.output)
        missing.append(used - summary["cpu_seconds"])
        lost += summary["lost"]
    most = max(missing)
    show("most CPU time lost to SIGKILL, 100 busy threads", f"{most:.3f} s", "0.25 s", most <= 0.25)
    show("samples counted as lost", str(lost))


def processes() -> None:
    with running() as run:
        command = run.start(*OURS.command(*CROWD, "brief_processes", 200, period=None), **PIPES)
        run.find_profiler(int(command.stdout.readline()))
        before, start = run.profiler_seconds(), time.monotonic()
        os.write(command.stdin.fileno(), b"\n")
        count, used = map(float, command.stdout.readline().split())
        seconds = time.monotonic() - start
        profiler_seconds = run.profiler_seconds() - before
        command.communicate()
        run.wait()
    summary = report(OURS.output, "--limit", 1_000_000)
    absent, lost = int(count) + 1 - len(summary["processes"]), summary["lost"]
    show("processes that ran, 200 at a time", f"{count:.0f} in {seconds:.1f} s")
    show("processes missing from the profile", str(absent), "0", not absent)
    show("samples dropped", f"{lost} of {lost + summary['samples']}", "0", not lost)
    show("CPU time in the profile, of what they used", f"{summary['cpu_seconds'] / used:.1%}")
    # A collector on a thread of a brief process ends with it, so only the profile knows its time.
    share = max(profiler_seconds, summary["collector_cpu_seconds"] or 0) / seconds
    show("the collector's share of a core", f"{share:.2%}", "5%", share < 0.05)


def dump() -> None:
    for crowd in "waiting_threads", "working_threads":
        with running() as run:
            pid = int(run.start(*CROWD, crowd, 100, **PIPES).stdout.readline())
            for name, command in {
                "vmprof dump": [VMPROF, "dump", pid],
                "py-spy dump": [py_spy(), "dump", "--pid", pid],
            }.items():
                times = []
                for _ in range(9):
                    start = time.perf_counter()
                    output = run_to_end(*command).stdout
                    times.append(time.perf_counter() - start)
                    assert "serve" in output, output
                median = statistics.median(times)
                target = ("100 ms", median <= 0.1) if VMPROF in command else ()
                show(f"{name}, 100 {crowd.replace('_', ' ')}", f"{median * 1e3:.0f} ms", *target)


if __name__ == "__main__":
    run_parts(kill, processes, dump)
