"""The heap's records in a profile, as the recorder wrote them."""

from collections import Counter, namedtuple
from itertools import groupby

from harness import FIXTURES, run

MIB = 1 << 20
SITE = "process thread labels stack"
Status = namedtuple("Status", "pid began_ns resident dropped_blocks dropped_frees")
Change = namedtuple("Change", f"{SITE} allocator time_ns allocated held blocks variance")
Holder = namedtuple("Holder", f"{SITE} bytes path")


class Heap:
    def __init__(self, *profiles):
        self.statuses, self.changes, self.holders = [], [], []
        for line in run(FIXTURES / "list_heap", *profiles or ["out.vmprof"]).stdout.splitlines():
            kind, *fields = line.split("\t")
            if kind == "status":
                self.statuses.append(Status(*map(int, fields)))
                continue
            site = int(fields[0]), fields[1], fields[2].split(), fields[3].split(";")
            if kind == "change":
                self.changes.append(Change(*site, fields[4], *map(int, fields[5:])))
            else:
                self.holders.append(Holder(*site, int(fields[4]), fields[5]))

    def under(self, function=None, **wanted):
        return [
            change
            for change in self.changes
            if function in (None, *change.stack)
            and all(getattr(change, key) == value for key, value in wanted.items())
        ]

    def held(self, function=None, **wanted):
        """In MiB, as are the next two."""
        return sum(change.held for change in self.under(function, **wanted)) / MIB

    def allocated(self, function=None, **wanted):
        return sum(change.allocated for change in self.under(function, **wanted)) / MIB

    def peak(self, function=None):
        held = peak = 0
        for _, step in groupby(self.under(function), lambda change: change.time_ns):
            held += sum(change.held for change in step)
            peak = max(peak, held)
        return peak / MIB

    def holder(self, function):
        """The path that holds most of what the function allocated."""
        paths = Counter()
        for holder in self.holders:
            paths[holder.path] += holder.bytes * (function in holder.stack)
        return next((path for path, size in paths.most_common(1) if size), None)
