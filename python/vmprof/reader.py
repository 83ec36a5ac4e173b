"""The original's reader interface, over the parser in C. It opens every format that we read."""

from __future__ import annotations

import datetime
import os
import warnings

from vmprof import _profile

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from typing import Protocol

    class Readable(Protocol):
        def read(self, size: int, /) -> bytes: ...
        def seek(self, offset: int, whence: int, /) -> int: ...


MARKER_STACKTRACE = b"\x01"
MARKER_VIRTUAL_IP = b"\x02"
MARKER_TRAILER = b"\x03"
MARKER_INTERP_NAME = b"\x04"
MARKER_HEADER = b"\x05"
MARKER_TIME_N_ZONE = b"\x06"
MARKER_META = b"\x07"
MARKER_NATIVE_SYMBOLS = b"\x08"

VERSION_BASE = 0
VERSION_THREAD_ID = 1
VERSION_TAG = 2
VERSION_MEMORY = 3
VERSION_MODE_AWARE = 4
VERSION_DURATION = 5
VERSION_TIMESTAMP = 6
VERSION_SAMPLE_TIME = 7

PROFILE_MEMORY = 1
PROFILE_LINES = 2
PROFILE_NATIVE = 4
PROFILE_RPYTHON = 8
PROFILE_REAL_TIME = 16

VMPROF_CODE_TAG = 1
VMPROF_BLACKHOLE_TAG = 2
VMPROF_JITTED_TAG = 3
VMPROF_JITTING_TAG = 4
VMPROF_GC_TAG = 5
VMPROF_ASSEMBLER_TAG = 6
VMPROF_NATIVE_TAG = 7

DEFAULT_MAX_SAMPLE_GAP = 1.0


class AssemblerCode(int):
    """The address of a block of generated machine code."""


class JittedCode(int):
    """The id of a function that ran as machine code."""


class NativeCode(int):
    """The id of a native function."""


class FileReadError(Exception):
    """The input is no profile, or comes from a newer release."""


class DamagedProfileWarning(UserWarning):
    """Only what precedes the damage was read."""


_CLASSES = (int, int, int, JittedCode, int, int, AssemblerCode, NativeCode)  # by tag
_PIECE_SIZE = 256 * 1024
_GZIP_MAGIC = b"\x1f\x8b"


class FdWrapper:
    """A file object that never closes its descriptor."""

    def __init__(self, fd: int) -> None:
        self.fd = fd

    def read(self, n: int) -> bytes:
        return os.read(self.fd, n)

    def write(self, data: bytes) -> int:
        return os.write(self.fd, data)

    def seek(self, pos: int, how: int = os.SEEK_SET) -> int:
        return os.lseek(self.fd, pos, how)

    def tell(self) -> int:
        return self.seek(0, os.SEEK_CUR)


def gunzip(fileobj: Readable) -> Readable:
    """The file itself, or a view of its contents if it is gzipped."""
    magic = fileobj.read(2)
    fileobj.seek(-len(magic), os.SEEK_CUR)
    if magic != _GZIP_MAGIC:
        return fileobj
    import gzip

    unzipped: Readable = gzip.GzipFile(fileobj=fileobj, mode="rb")  # type: ignore[call-overload]
    return unzipped


class LogReaderState:
    def __init__(self, max_sample_gap: float = DEFAULT_MAX_SAMPLE_GAP) -> None:
        self.max_sample_gap = max_sample_gap
        self.virtual_ips: list[tuple[int, str]] = []
        self.profiles: list[_profile.Sample] = []
        self.meta: dict[str, str] = {}
        self.interp_name: str | None = None
        self.start_time: datetime.datetime | None = None
        self.end_time: datetime.datetime | None = None
        self.version = 0
        self.period = 0  # microseconds
        self.little_endian = True
        self.profile_memory = self.profile_lines = False
        self.profile_rpython = self.profile_real_time = False
        self.n_samples = 0
        self.expected_samples: float = 0
        self.lost_time = 0.0
        self.damage: str | None = None


def _local_time(microseconds: int) -> datetime.datetime | None:
    return datetime.datetime.fromtimestamp(microseconds / 1e6) if microseconds >= 0 else None


class LogReader:
    """Fills a LogReaderState. A subclass sees each name, and then each sample, in its hooks."""

    def __init__(self, fileobj: Readable, state: LogReaderState) -> None:
        self.fileobj = fileobj
        self.state = state
        self.word_size: int | None = None
        self.addr_size: int | None = None
        self._weight: float = 1
        self.setup()

    def setup(self) -> None:
        pass

    def add_virtual_ip(self, marker: bytes, unique_id: int, name: str) -> None:
        self.state.virtual_ips.append((unique_id, name))

    def sample_weight(self, thread_id: int, sample_time: int | None) -> float:
        """How many periods the sample that is being added stands for."""
        return self._weight

    def add_trace(
        self, trace: list[int], trace_count: float, thread_id: int, mem_in_kb: int
    ) -> None:
        self.state.profiles.append((trace, trace_count, thread_id, mem_in_kb))

    def finished_reading_profile(self) -> None:
        self.state.virtual_ips.sort()

    def read_all(self) -> None:
        parsed = self._read_all_but_samples()
        for sample, stamp in zip(_profile.samples(parsed, _CLASSES), _profile.stamps(parsed)):
            trace, self._weight, thread_id, mem_in_kb = sample
            self.add_trace(trace, self.sample_weight(thread_id, stamp), thread_id, mem_in_kb)
        self.finished_reading_profile()

    def _pieces(self) -> Iterator[bytes]:
        if getattr(self.fileobj, "seekable", lambda: True)():
            self.fileobj.seek(0, os.SEEK_SET)
        piece = self.fileobj.read(_PIECE_SIZE)
        if not piece:
            raise FileReadError("the file is empty")
        unzipping = piece.startswith(_GZIP_MAGIC)
        import zlib

        stream = zlib.decompressobj(16 + zlib.MAX_WBITS)
        try:
            while piece:
                if unzipping:
                    if stream.eof:
                        stream = zlib.decompressobj(16 + zlib.MAX_WBITS)
                    yield stream.decompress(piece, _PIECE_SIZE)
                else:
                    yield piece
                rest = stream.unused_data if stream.eof else stream.unconsumed_tail
                piece = rest or self.fileobj.read(_PIECE_SIZE)
            if unzipping and not stream.eof:
                self.state.damage = "the gzip data is cut short"
                yield stream.flush()
        except zlib.error:
            self.state.damage = "the gzip data is damaged"

    def _read_all_but_samples(self) -> _profile.File:
        state = self.state
        try:
            parsed = _profile.parse(self._pieces(), state.max_sample_gap)
        except ValueError as error:
            raise FileReadError(str(error)) from None
        facts = _profile.facts(parsed)
        self.word_size, self.addr_size = facts["word_size"], facts["address_size"]
        state.version, state.period = facts["version"], facts["period_us"]
        state.interp_name, state.little_endian = facts["interpreter"], not facts["big_endian"]
        state.profile_memory = bool(facts["mode"] & PROFILE_MEMORY)
        state.profile_lines = bool(facts["mode"] & PROFILE_LINES)
        state.profile_rpython = bool(facts["mode"] & PROFILE_RPYTHON)
        state.profile_real_time = bool(facts["mode"] & PROFILE_REAL_TIME)
        state.start_time = _local_time(facts["start_us"])
        state.end_time = _local_time(facts["end_us"])
        state.n_samples, state.expected_samples = facts["samples"], facts["weight"]
        state.lost_time = facts["lost_seconds"]
        state.meta.update(facts["meta"])
        state.damage = facts["damage"] or state.damage
        if state.damage:
            name = getattr(self.fileobj, "name", "the profile")
            warnings.warn(f"{name}: {state.damage}", DamagedProfileWarning, stacklevel=3)
        for marker, unique_id, name in facts["names"]:
            self.add_virtual_ip(marker, unique_id, name)
        return parsed


def _read_prof(
    fileobj: Readable,
    virtual_ips_only: bool = False,
    max_sample_gap: float = DEFAULT_MAX_SAMPLE_GAP,
) -> LogReaderState | list[tuple[int, str]]:
    state = LogReaderState(max_sample_gap)
    LogReader(fileobj, state).read_all()
    return state.virtual_ips if virtual_ips_only else state
