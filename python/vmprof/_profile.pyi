"""The parser and aggregator. Counts are ints, unless the samples have fractional weights."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NewType, TypedDict

from typing_extensions import TypeAlias

File = NewType("File", object)
Tree = NewType("Tree", object)
Place: TypeAlias = tuple[Tree, int]
Call: TypeAlias = tuple[int, int, float]  # its index in the tree, its id and its count
Sample: TypeAlias = tuple[list[int], float, int, int]  # trace, weight, thread, resident KiB
_Classes: TypeAlias = tuple[type[int], ...]  # the class of the ids of each tag

class Facts(TypedDict):
    version: int
    mode: int
    word_size: int
    address_size: int
    big_endian: bool
    interpreter: str | None
    period_us: int
    start_us: int  # -1 if absent
    end_us: int
    samples: int
    weight: float
    lost_seconds: float
    bytes_after_trailer: int
    damage: str | None
    meta: dict[str, str]
    names: list[tuple[bytes, int, str]]  # marker, id, name

def parse(pieces: Iterator[bytes], max_sample_gap: float, /) -> File:
    """Reads a profile of any format. ValueError if it is none."""

def from_samples(samples: Iterable[Sequence[Any]], lines: bool, classes: _Classes, /) -> File: ...
def facts(file: File, /) -> Facts: ...
def samples(file: File, classes: _Classes, /) -> list[Sample]: ...
def stamps(file: File, /) -> list[int | None]: ...
def count(file: File, classes: _Classes, below: int = ..., /) -> tuple[dict[int, float], float]:
    """The inclusive count of each id, or of all that is deeper than `below`; and their total."""

def build_tree(file: File, classes: _Classes, /) -> tuple[Tree, Call] | None:
    """The tree and its root; None if no sample has a frame."""

def expand(place: Place, classes: _Classes, /) -> tuple[list[Call], dict[int, float], float, float]:
    """A node's calls and line hits, and its samples that ended in JIT and in native code."""

def line_hits(place: Place, /) -> list[tuple[int, int, float]]:
    """(id, line, hits) under a node. Each id first comes once with no hits."""

def show_tree(
    place: Place,
    name_of: Callable[[int], bytes],
    write: Callable[[str], object],
    style: int,
    least_percent: float,
    levels: int,
    indent: int,
    /,
) -> None: ...
def show_flat(
    place: Place,
    name_of: Callable[[int], bytes],
    write: Callable[[str], object],
    style: int,
    least_percent: float,
    include_callees: bool,
    no_native: bool,
    /,
) -> None: ...
def printable(text: bytes, /) -> str:
    """One line that is safe on a terminal."""

def format_ending(path: bytes, /) -> str:
    """The ending of the format that a file of this name gets."""

def check_output(path: bytes, /) -> None:
    """FileExistsError if a profile must not replace the file."""

def convert(source: bytes, target: bytes, moves: bytes = b"", /) -> None:
    """`moves` holds the old and new paths of source files in turn, each followed by a NUL."""
