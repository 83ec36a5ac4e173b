"""Generates programs that time their own steps. programs/timed_steps.py has what they are made of.

A seed picks the length of each step.
"""

import random
from dataclasses import dataclass, replace
from pathlib import Path

US, MS = 1e-6, 1e-3
ON_THE_BEAT = {"sleep_to_beat", "spin_to_beat"}


@dataclass(frozen=True)
class Step:
    action: str
    seconds: float
    times: int = 1


@dataclass(frozen=True)
class Program:
    steps: list[Step]
    shape: str = "one_thread"
    # How many threads, processes or tasks run the steps side by side.
    width: int = 1
    disturbances: tuple[str, ...] = ()

    @property
    def names(self):
        return [f"step_{number}_{step.action}" for number, step in enumerate(self.steps)]

    @property
    def works_in_children(self):
        return self.shape.endswith("processes")

    def write(self, path="steps.py"):
        lines, entries = ["import timed_steps", ""], []
        for number, (name, step) in enumerate(zip(self.names, self.steps, strict=True)):
            define, wait = ("async def", "await ") if step.action == "suspend" else ("def", "")
            lines += [
                f"{define} {name}(lane):",
                f"    for _ in range({step.times}):",
                f"        {wait}lane.actions[{number}]()",
                f"    lane.lap({number})",
                "",
            ]
            entries.append(f"({name}, {step.action!r}, {step.seconds:.3g})")
        settings = f"{self.shape!r}, {self.width}, {self.disturbances}"
        lines.append(f"timed_steps.main([{', '.join(entries)}], {settings})\n")
        Path(path).write_text("\n".join(lines))
        return path


def computing(seconds):
    return Program([Step("compute", seconds)] * 3)


def waiting(action, seconds):
    """Two waits alike, so that time which moves from one to the other shows."""
    return Program([Step("compute", seconds), Step(action, seconds)] * 2)


def chatty(action, seconds, times):
    """Many short waits, beside one long wait and a computation that take about as long."""
    # A round trip takes some tens of microseconds, however soon it is answered.
    total = times * (seconds + 20 * US)
    return Program([Step(action, seconds, times), Step("compute", total), Step("sleep", total / 2)])


def paced(action, period):
    return Program([Step("compute", period / 6)] * 2 + [Step(action, period)])


def request(seconds, *how, **settings):
    work = Step("compute", seconds)
    return Program([work, Step("sleep", 2 * seconds), work], *how, **settings)


TEMPLATES = {
    "compute-10us": computing(10 * US),
    "compute-1ms": computing(MS),
    "compute-1s": computing(1),
    "kernel": Program([Step(action, 300 * US) for action in ("compute", "kernel", "native")]),
    "sleep-100us": waiting("sleep", 100 * US),
    "sleep-3ms": waiting("sleep", 3 * MS),
    "sleep-100ms": waiting("sleep", 100 * MS),
    "sleep-1s": waiting("sleep", 1),
    "lock-30us": waiting("lock", 30 * US),
    "lock-10ms": waiting("lock", 10 * MS),
    "pipe-10us": waiting("pipe", 10 * US),
    "socket-1ms": waiting("query", MS),
    "select-300us": waiting("selected", 300 * US),
    "epoll-30ms": waiting("epoll", 30 * MS),
    "child-10ms": waiting("child", 10 * MS),
    "chatty-10": chatty("query", 20 * US, 10),
    "chatty-1000": chatty("query", 10 * US, 1000),
    "thread-per-request": request(MS, "brief_threads"),
    "forked-workers": request(2 * MS, "brief_processes"),
    "threads": Program(
        [Step("compute", 2 * MS), Step("native", MS), Step("sleep", 3 * MS)], "threads", 4
    ),
    "processes": request(3 * MS, "processes", 3),
    "tasks": Program([Step("compute", 300 * US), Step("suspend", 10 * MS)] * 2, "tasks", 20),
    "paced-1ms": paced("sleep_to_beat", MS),
    "paced-20ms": paced("sleep_to_beat", 20 * MS),
    "paced-busy": paced("spin_to_beat", 4 * MS),
    "stopped": request(5 * MS, disturbances=("stop_parent",)),
    "contended": Program(
        [Step("compute", MS), Step("compute", 8 * MS), Step("sleep", 4 * MS)],
        disturbances=("compete", "compete"),
    ),
}


def generate(name, seed):
    """Each length is between a half and twice its template's. A beat stays round."""
    chance, template = random.Random(f"{name} {seed}"), TEMPLATES[name]
    steps = [
        step
        if step.action in ON_THE_BEAT
        else replace(step, seconds=step.seconds * 2 ** chance.uniform(-1, 1))
        for step in template.steps
    ]
    return replace(template, steps=steps)
