"""Profiling a block of code into a classic file, and reading profiles."""

from __future__ import annotations

import os

import vmprof
from vmprof.reader import DEFAULT_MAX_SAMPLE_GAP, LogReader, LogReaderState
from vmprof.stats import Stats

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import IO

    from vmprof.reader import Readable


class VMProfError(Exception):
    pass


def read_profile(
    prof_file: str | bytes | os.PathLike[str] | Readable,
    max_sample_gap: float = DEFAULT_MAX_SAMPLE_GAP,
) -> Stats:
    """Reads a profile of any format from a path, or from a binary file, which stays open."""
    if isinstance(prof_file, (str, bytes, os.PathLike)) or not hasattr(prof_file, "read"):
        with open(prof_file if isinstance(prof_file, bytes) else str(prof_file), "rb") as file:
            return read_profile(file, max_sample_gap)
    state = LogReaderState(max_sample_gap)
    return Stats._of_file(LogReader(prof_file, state)._read_all_but_samples(), state)


class ProfilerContext:
    done = False

    def __init__(
        self,
        name: str | os.PathLike[str] | None,
        period: float,
        memory: bool,
        native: bool,
        real_time: bool,
    ) -> None:
        self.tmpfile: IO[bytes]
        if name is None:
            import tempfile

            self.tmpfile = tempfile.NamedTemporaryFile("w+b", delete=False)  # noqa: SIM115
        else:
            from vmprof import _profile

            _profile.check_output(os.fsencode(name))
            self.tmpfile = open(  # noqa: SIM115
                name, "w+b", opener=lambda path, flags: os.open(path, flags & ~os.O_TRUNC, 0o666)
            )
        self.filename = self.tmpfile.name
        self.period, self.memory, self.native, self.real_time = period, memory, native, real_time

    def __enter__(self) -> None:
        # An earlier profile is kept if the call below is bound to fail.
        if isinstance(self.period, float) and not vmprof.is_enabled():
            vmprof._check_period(self.period)
            if os.path.isfile(self.filename):
                self.tmpfile.truncate(0)
        vmprof.enable(
            self.tmpfile.fileno(), self.period, self.memory, False, self.native, self.real_time
        )

    def __exit__(self, *exception: object) -> None:
        with self.tmpfile:
            vmprof.disable()
        self.done = True


class Profiler:
    ctx: ProfilerContext | None = None

    def measure(
        self,
        name: str | os.PathLike[str] | None = None,
        period: float = 0.001,
        memory: bool = False,
        native: bool = False,
        real_time: bool = False,
    ) -> ProfilerContext:
        """A context manager that profiles its block into `name`, or into a temporary file."""
        self.ctx = ProfilerContext(name, period, memory, native, real_time)
        return self.ctx

    def get_stats(self) -> Stats:
        if not self.ctx:
            raise VMProfError("no profiling done")
        if not self.ctx.done:
            raise VMProfError("profiling in process")
        stats = read_profile(self.ctx.filename)
        self.ctx = None
        return stats
