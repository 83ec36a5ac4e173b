"""A command that runs beside a benchmark: which of its processes profile, and what they use."""

import contextlib
import os
import subprocess
import time
from collections.abc import Iterator
from pathlib import Path

import psutil
from measuring import bounded

from harness import ENVIRONMENT

PROFILER_CORE, *_ = sorted(os.sched_getaffinity(0))
PROGRAM_CORE = max(os.sched_getaffinity(0))
# The collector's process or thread has a name that begins so.
OUR_NAME = "vmprof"


def cpu_seconds(pid: int) -> float:
    """/proc counts a process's time in hundredths, so this reads clock_getcpuclockid's clock."""
    return time.clock_gettime(~pid << 3 | 2)


def family(process: psutil.Process) -> list[psutil.Process]:
    """The process and its descendants, each after its parent."""
    with contextlib.suppress(psutil.NoSuchProcess):
        return [process, *process.children(recursive=True)]
    return []


def tasks(process: psutil.Process) -> list[Path]:
    return list(Path(f"/proc/{process.pid}/task").iterdir())


def has_ended(process: psutil.Process) -> bool:
    with contextlib.suppress(psutil.NoSuchProcess):
        return not process.is_running() or process.status() == psutil.STATUS_ZOMBIE
    return True


class Run:
    """A program and its profiler, which one command starts, or two if the profiler attaches."""

    def __init__(self) -> None:
        self.commands: list[psutil.Popen] = []
        self.seen: set[psutil.Process] = set()
        self.profiler_processes: list[psutil.Process] = []
        self.profiler_threads: list[Path] = []

    def start(self, *command: object, **options: object) -> psutil.Popen:
        options = {"env": ENVIRONMENT, "stdout": subprocess.DEVNULL, **options}
        self.commands.append(psutil.Popen(bounded(*command, seconds=600), **options))
        return self.commands[-1]

    def processes(self) -> list[psutil.Process]:
        """They are remembered, since a collector leaves the family when its parent ends."""
        found = [process for command in self.commands for process in family(command)]
        self.seen.update(found)
        return found

    def find_profiler(self, program_pid: int) -> None:
        """It is all but the program's own family, and also our collector if that is inside it."""
        program = family(psutil.Process(program_pid))
        self.profiler_processes, self.profiler_threads = [], []
        for process in self.processes():
            with contextlib.suppress(psutil.NoSuchProcess, FileNotFoundError, ProcessLookupError):
                if process not in program or process.name().startswith(OUR_NAME):
                    self.profiler_processes.append(process)
                else:
                    self.profiler_threads += [
                        task
                        for task in tasks(process)
                        if (task / "comm").read_text().startswith(OUR_NAME)
                    ]

    def separate_cores(self, program_pid: int) -> None:
        """Gives one core to the program and another to the profiler."""
        self.find_profiler(program_pid)
        for process in self.processes():
            for task in tasks(process):
                profiles = process in self.profiler_processes or task in self.profiler_threads
                with contextlib.suppress(ProcessLookupError):
                    core = PROFILER_CORE if profiles else PROGRAM_CORE
                    os.sched_setaffinity(int(task.name), [core])

    def profiler_seconds(self) -> float:
        """Fails if the profiler has died, which would otherwise pass for being cheap."""
        assert all(command.poll() is None for command in self.commands), "a command ended early"
        threads = ((task / "schedstat").read_text().split()[0] for task in self.profiler_threads)
        processes = (cpu_seconds(process.pid) for process in self.profiler_processes)
        return sum(processes) + sum(map(int, threads)) / 1e9

    def wait(self, seconds: float = 20) -> None:
        """Once the program has been told to end, lets the profiler finish its file."""
        deadline = time.monotonic() + seconds
        while not all(map(has_ended, self.seen)) and time.monotonic() < deadline:
            time.sleep(0.02)

    def kill(self) -> None:
        self.processes()
        for process in self.seen:
            with contextlib.suppress(psutil.NoSuchProcess):
                process.kill()
        for command in self.commands:
            command.communicate()


@contextlib.contextmanager
def running() -> Iterator[Run]:
    """Whatever the run has left at the end is killed."""
    run = Run()
    try:
        yield run
    finally:
        run.kill()
