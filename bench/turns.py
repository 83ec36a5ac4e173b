"""The method of twins: a plain and a profiled copy of a program take turns at the same work.

Both run on one core, moments apart, so whatever else changes the machine's speed hits them alike.
The profiler has the other core, and its CPU time is added to what the program loses.
"""

import argparse
import collections
import statistics
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass

import psutil
from measuring import add_names
from profilers import Profiler
from running import Run, cpu_seconds, family

TURN_SECONDS = 0.03
PAIRS = 24
# Long enough to hold several passes of a collector that wakes a few times a second.
ALONE_SECONDS = 0.8
# The default rate falls as samples add up, and its target holds from this much CPU time on.
SETTLED_SECONDS = 10


@dataclass(frozen=True)
class Subject:
    profiler: Profiler
    # None leaves the rate to the profiler.
    period: float | None = None
    attached: bool = False
    # The CPU time that the profiled twin uses before it is measured.
    warm_up_seconds: float = 1


@dataclass(frozen=True)
class Twin:
    run: Run
    pid: int
    # From a kind of work, the first operation's number and a count, to the seconds that they took.
    work: Callable[[str, int, int], float]

    def cpu_seconds(self) -> float:
        return sum(cpu_seconds(process.pid) for process in family(psutil.Process(self.pid)))


@dataclass(frozen=True)
class Cost:
    """Both are shares of the time that the plain twin needs."""

    slowdown: float
    profiler_cpu: float

    @property
    def total(self) -> float:
        return self.slowdown + self.profiler_cpu

    def cells(self) -> list[str]:
        return [f"{self.slowdown:+.2%}", f"{self.profiler_cpu:.2%}", f"{self.total:+.2%}"]


HEADINGS = ["program slowed", "profiler's CPU", "all in"]


def geometric_mean(costs: Sequence[Cost]) -> Cost:
    slowdown = statistics.geometric_mean(1 + cost.slowdown for cost in costs) - 1
    total = statistics.geometric_mean(1 + cost.total for cost in costs) - 1
    return Cost(slowdown, total - slowdown)


def median_costs(starts: Sequence[Mapping[str, Cost]]) -> dict[str, Cost]:
    """Two equal processes can differ for as long as they live, by where their memory lies."""
    return {
        kind: Cost(
            statistics.median(costs[kind].slowdown for costs in starts),
            statistics.median(costs[kind].profiler_cpu for costs in starts),
        )
        for kind in starts[0]
    }


class Pair:
    def __init__(self, plain: Twin, profiled: Twin, turn_seconds: float = TURN_SECONDS) -> None:
        self.plain, self.profiled, self.turn_seconds = plain, profiled, turn_seconds
        self.counts: dict[str, int] = {}
        self.done: collections.Counter[str] = collections.Counter()

    def turn(self, kind: str, *twins: Twin) -> list[float]:
        first, count = self.done[kind], self.counts[kind]
        self.done[kind] += count
        return [twin.work(kind, first, count) for twin in twins]

    def calibrate(self, kind: str) -> None:
        """Finds how many operations fill a turn, which also warms both twins."""
        self.counts[kind] = 1
        self.turn(kind, self.plain, self.profiled)
        while (seconds := self.turn(kind, self.plain, self.profiled)[0]) < self.turn_seconds / 2:
            self.counts[kind] *= 2
        seconds = min(seconds, self.turn(kind, self.plain, self.profiled)[0])
        self.counts[kind] = max(1, round(self.counts[kind] * self.turn_seconds / seconds))

    def ratios(self, kind: str, pairs: int) -> list[float]:
        """Each twin goes first in half of the pairs."""
        found = []
        for _ in range(pairs // 2):
            seconds = self.turn(kind, self.plain, self.profiled)
            found.append(seconds[1] / seconds[0])
            seconds = self.turn(kind, self.profiled, self.plain)
            found.append(seconds[0] / seconds[1])
        return found

    def profiler_share(self, kind: str) -> float:
        """The profiler's CPU time for each second of work, while its twin works without a break.

        During turns it would be charged for watching an idle twin, or could put work off to then.
        """
        before, worked = self.profiled.run.profiler_seconds(), 0.0
        while worked < ALONE_SECONDS:
            worked += self.turn(kind, self.profiled)[0]
        return (self.profiled.run.profiler_seconds() - before) / worked

    def costs(self, kinds: Sequence[str], warm_up_seconds: float, pairs: int) -> dict[str, Cost]:
        for kind in kinds:
            self.calibrate(kind)
        while self.profiled.cpu_seconds() < warm_up_seconds:
            for kind in kinds:
                self.turn(kind, self.profiled)
        for twin in self.plain, self.profiled:
            twin.run.separate_cores(twin.pid)
        # There and back, so that a rate that keeps falling favours no kind.
        ratios = {kind: self.ratios(kind, pairs // 2) for kind in kinds}
        shares = {kind: self.profiler_share(kind) for kind in kinds}
        for kind in reversed(kinds):
            ratios[kind] += self.ratios(kind, pairs // 2)
        medians = {kind: statistics.median(ratios[kind]) for kind in kinds}
        return {kind: Cost(ratio - 1, shares[kind] * ratio) for kind, ratio in medians.items()}


def parse_arguments(
    description: str, subjects: Iterable[str], kinds: Iterable[str], /, **defaults: object
) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=description)
    add_names(parser, "--subjects", subjects)
    add_names(parser, "--kinds", kinds)
    parser.add_argument("--pairs", type=int, default=PAIRS, help="pairs of turns for each kind")
    parser.add_argument("--starts", type=int, default=1, help="take the median of so many twins")
    parser.set_defaults(**defaults)
    arguments = parser.parse_args()
    if arguments.pairs < 4 or arguments.starts < 1:
        parser.error("it takes at least four pairs and one start")
    return arguments
