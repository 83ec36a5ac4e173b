"""What profilers cost ordinary work, by the method of twins that turns.py describes."""

import contextlib
import socket
from collections.abc import Iterator, Sequence
from pathlib import Path

from measuring import HERE, print_table, scratch_folder
from profilers import (
    DEFAULT_SAMPLER,
    FLOOR,
    KILOHERTZ,
    MEMRAY,
    NOTHING,
    OURS,
    OURS_WITH_HEAP,
    PY_SPY,
    PY_SPY_NATIVE,
    SCALENE,
    nothing,
)
from running import running
from turns import (
    HEADINGS,
    PAIRS,
    SETTLED_SECONDS,
    Cost,
    Pair,
    Subject,
    Twin,
    geometric_mean,
    median_costs,
    parse_arguments,
)

from harness import ENVIRONMENT

ORDINARY = [
    *("calls", "deep", "syntax", "sqlite", "wrap", "regex", "json", "allocation", "compression"),
    *("numpy", "asyncio", "pool"),
]
# These are the worst cases for a hook and for a clock, so they stay out of the mean.
EXTREME = ["syscalls", "ping_pong"]
THREADED = {"pool", "ping_pong", "new_thread"}
SUBJECTS = {
    "plain": Subject(NOTHING, warm_up_seconds=SETTLED_SECONDS),
    "default": Subject(OURS, warm_up_seconds=SETTLED_SECONDS),
    "1khz": Subject(OURS, KILOHERTZ),
    "floor": Subject(FLOOR, KILOHERTZ),
    "py-spy": Subject(PY_SPY),
    **({"sampler": Subject(DEFAULT_SAMPLER)} if DEFAULT_SAMPLER.python else {}),
    "heap": Subject(OURS_WITH_HEAP, warm_up_seconds=SETTLED_SECONDS),
    "memray": Subject(MEMRAY),
    "scalene": Subject(SCALENE),
    "attach": Subject(OURS, attached=True),
    "attach-100hz": Subject(OURS, 0.01, attached=True),
    "py-spy-attach": Subject(PY_SPY, 0.01, attached=True),
    "py-spy-attach-native": Subject(PY_SPY_NATIVE, 0.01, attached=True),
}


@contextlib.contextmanager
def started(subject: Subject) -> Iterator[Twin]:
    profiler = subject.profiler
    Path("twin.socket").unlink(missing_ok=True)
    profiler.output.unlink(missing_ok=True)
    program = [profiler.python, HERE / "programs" / "twin.py", "twin.socket"]
    with running() as run, socket.create_server("twin.socket", family=socket.AF_UNIX) as listener:
        listener.settimeout(60)
        run.start(
            *(program if subject.attached else profiler.command(*program, period=subject.period)),
            env={**ENVIRONMENT, "PYTHONHASHSEED": "0"},
        )
        with listener.accept()[0] as connection, connection.makefile("rw") as stream:
            pid = int(stream.readline())
            run.separate_cores(pid)
            if subject.attached:
                run.start(*profiler.attach_command(pid, period=subject.period))

            def work(kind: str, first: int, count: int) -> float:
                print(kind, first, count, file=stream, flush=True)
                return float(stream.readline())

            yield Twin(run, pid, work)
        run.wait()
    assert not profiler.read_stacks or profiler.recording().samples, "nothing was recorded"


def measure(subject: Subject, kinds: Sequence[str], pairs: int = PAIRS) -> dict[str, Cost]:
    costs = {}
    with started(Subject(nothing(subject.profiler.python))) as plain, started(subject) as profiled:
        pair = Pair(plain, profiled)
        # glibc's locks are cheaper until a process has had a second thread. Kinds with threads come
        # last, or they would hide what a profiler's own thread costs all the others.
        for threaded in False, True:
            if group := [kind for kind in kinds if (kind in THREADED) == threaded]:
                costs |= pair.costs(group, subject.warm_up_seconds, pairs)
    return costs


def main() -> None:
    arguments = parse_arguments(__doc__, SUBJECTS, ORDINARY + EXTREME)
    summary = [["geometric mean", *HEADINGS, "worst kind"]]
    for name in arguments.subjects:
        starts = range(arguments.starts)
        costs = median_costs(
            [measure(SUBJECTS[name], arguments.kinds, arguments.pairs) for _ in starts]
        )
        ordinary = {kind: costs[kind] for kind in ORDINARY if kind in costs}
        rows = [[name, *HEADINGS], *([f"  {k}", *cost.cells()] for k, cost in ordinary.items())]
        if ordinary:
            mean = geometric_mean(list(ordinary.values()))
            worst = max(ordinary, key=lambda kind: ordinary[kind].total)
            rows.append(["geometric mean", *mean.cells()])
            summary.append([name, *mean.cells(), f"{worst} {ordinary[worst].total:+.2%}"])
        rows += [[f"apart: {kind}", *costs[kind].cells()] for kind in EXTREME if kind in costs]
        print_table(rows)
        print()
    if summary[1:]:
        print_table(summary)


if __name__ == "__main__":
    with scratch_folder():
        main()
