"""Profiles a program of step_programs.py, and sets what was reported beside what was true."""

import json
import random
import subprocess
from dataclasses import dataclass
from pathlib import Path

from harness import (
    DEFAULT_PYTHON,
    ENVIRONMENT,
    VMPROF,
    forbidding,
    report,
    run,
    vmprof,
    wait_until,
)
from stacks import named_stacks, seconds_in

PROFILE = "out.vmprof"
EVERY_ROW = ["--limit", 1_000_000]


@dataclass(frozen=True)
class Share:
    """One step's part of the time of all the steps."""

    name: str
    true_seconds: float
    reported_seconds: float
    margin_seconds: float | None
    true: float
    reported: float

    @property
    def points(self):
        return 100 * (self.reported - self.true)

    @property
    def within_margin(self):
        return abs(self.reported_seconds - self.true_seconds) <= self.margin_seconds


@dataclass(frozen=True)
class Window:
    start: float
    seconds: float
    reported_seconds: float

    @property
    def right(self):
        return abs(self.reported_seconds - self.seconds) <= max(0.05 * self.seconds, 0.005)


def worst_points(shares):
    return max(abs(share.points) for share in shares)


def total_error(shares):
    """Shares stay right when every step loses alike, but their total does not."""
    reported = sum(share.reported_seconds for share in shares)
    return reported / sum(share.true_seconds for share in shares) - 1


def prepare(program, cpu_seconds):
    """Writes the program, and gives the arguments for its interpreter."""
    for earlier in "truth.json", "ready", "gate", PROFILE:
        Path(earlier).unlink(missing_ok=True)
    return [program.write(), str(cpu_seconds)]


def read_truth():
    return json.loads(Path("truth.json").read_text())


def record(program, cpu_seconds, denied=None, flags=()):
    command = [VMPROF, "record", "-q", "-o", PROFILE, *flags, "--", DEFAULT_PYTHON]
    run(*forbidding(denied), *command, *prepare(program, cpu_seconds), timeout=600)


def attach(program, cpu_seconds, denied=None, flags=()):
    """The program holds its steps back until the profile shows that it is being sampled."""

    def start(*command):
        return subprocess.Popen([*forbidding(denied), *map(str, command)], env=ENVIRONMENT)

    def is_sampled():
        assert profiler.poll() is None, "attach has ended"
        return "await_profiler" in vmprof("report", "--json", PROFILE, status=None).stdout

    if program.works_in_children and "--children" in vmprof("help", "attach").stdout:
        flags = [*flags, "--children"]
    started = [start(DEFAULT_PYTHON, *prepare(program, cpu_seconds), "gate")]
    try:
        wait_until(Path("ready").exists)
        profiler = start(VMPROF, "attach", "-q", "-o", PROFILE, *flags, started[0].pid)
        started.append(profiler)
        wait_until(is_sampled)
        Path("gate").touch()
        for process in started:
            assert process.wait(600) == 0, process.args
    finally:
        for process in started:
            process.kill()
            process.wait()


def compare(program, view, reported, margins=None):
    """`reported` has each step's time by its name, in any unit, in a view of the last run."""
    seconds = read_truth()["cpu" if view == "cpu" else "wall"]
    true = {
        name: seconds[number]
        for number, name in enumerate(program.names)
        # A suspended task's time is in a view of its own.
        if (program.steps[number].action == "suspend") == (view == "awaiting")
    }
    true_total, total = sum(true.values()), sum(reported.get(name, 0) for name in true)
    return [
        Share(
            name,
            true[name],
            reported.get(name, 0),
            (margins or {}).get(name),
            true[name] / true_total,
            reported.get(name, 0) / (total or 1),
        )
        for name in true
    ]


def shares(program):
    """Each view of the last profile, with each step's share in it."""
    found = {}
    for view, flags in {"cpu": [], "wall": ["--wall"]}.items():
        functions = report(PROFILE, *flags, *EVERY_ROW)["functions"]
        reported = {function["name"]: function["total_seconds"] for function in functions}
        margins = {function["name"]: function.get("margin_seconds") for function in functions}
        found[view] = compare(program, view, reported, margins)
    if program.shape == "tasks":
        stacks = named_stacks(PROFILE, "--awaiting")
        reported = {name: seconds_in(stacks, name) for name in program.names}
        found["awaiting"] = compare(program, "awaiting", reported)
    return found


def windows(seed, count=10):
    """The main thread's wall time in random windows of the last profile, from 10 ms to a second.

    The recording began before the steps did, so the thread lived at least as long as they ran.
    """
    truth, chance, found = read_truth(), random.Random(seed), []
    for _ in range(count):
        seconds = min(10 ** chance.uniform(-2, 0), truth["run_seconds"] / 2)
        start = chance.uniform(0.1 * truth["run_seconds"], truth["run_seconds"] - seconds)
        edges = ["--from", f"{start:f}", "--to", f"{start + seconds:f}"]
        threads = report(PROFILE, "--wall", *edges, *EVERY_ROW)["threads"]
        reported = sum(each["wall_seconds"] for each in threads if each["tid"] == truth["pid"])
        found.append(Window(start, seconds, reported))
    return found
