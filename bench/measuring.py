"""Timing and tables for every benchmark. Importing it makes the tests' helpers importable."""

import argparse
import contextlib
import functools
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple, TypeVar

HERE = Path(__file__).resolve().parent
sys.path.insert(0, str(HERE.parent / "tests"))

from harness import BUILD, ENVIRONMENT, run  # noqa: E402

# As in an installed package, bytecode is cached.
ENVIRONMENT.pop("PYTHONDONTWRITEBYTECODE", None)
# Its idle threads spin, on a core that the profilers need.
ENVIRONMENT["OPENBLAS_NUM_THREADS"] = "1"

Key = TypeVar("Key")
Figures = dict[str, float]


class Usage(NamedTuple):
    seconds: float
    mebibytes: float
    wall_seconds: float


def bounded(*command: object, seconds: int = 120) -> list[str]:
    """The command, to be killed with all its children if it takes longer."""
    return ["timeout", "--signal=KILL", str(seconds), *map(str, command)]


def usage(*command: object, env: Mapping[str, str] = ENVIRONMENT, runs: int = 1) -> Usage:
    """CPU time and peak memory of a command with its children: the best of some runs."""
    found = []
    for _ in range(runs):
        start = time.perf_counter()
        # A child of this process would start with this process's peak.
        measured = bounded("time", "--format=%M", "--output=peak", *command)
        child = subprocess.Popen(measured, env=env, stdout=subprocess.DEVNULL)
        _, status, used = os.wait4(child.pid, 0)
        child.returncode = os.waitstatus_to_exitcode(status)
        if child.returncode:
            raise subprocess.CalledProcessError(child.returncode, child.args)
        wall_seconds = time.perf_counter() - start
        mebibytes = int(Path("peak").read_text()) / 1024
        found.append(Usage(used.ru_utime + used.ru_stime, mebibytes, wall_seconds))
    return min(found)


def interleaved(ways: Mapping[Key, Callable[[], Figures]], rounds: int) -> dict[Key, Figures]:
    """The median of each figure of each way. They take turns, so that drift hits all alike."""
    results: dict[Key, list[Figures]] = {key: [] for key in ways}
    for number in range(rounds):
        for key in reversed(list(ways)) if number % 2 else ways:
            results[key].append(ways[key]())
    return {
        key: {name: statistics.median(row[name] for row in rows) for name in rows[0]}
        for key, rows in results.items()
    }


@contextlib.contextmanager
def scratch_folder(kept: Path | None = None) -> Iterator[Path]:
    """Works in a folder that is deleted afterwards, unless one to keep is given."""
    before = Path.cwd()
    with tempfile.TemporaryDirectory() as temporary:
        folder = (kept or Path(temporary)).resolve()
        folder.mkdir(parents=True, exist_ok=True)
        os.chdir(folder)
        try:
            yield folder
        finally:
            os.chdir(before)


def run_parts(*parts: Callable[[], None]) -> None:
    """Those that the command line names, or else all."""
    by_name = {part.__name__: part for part in parts}
    with scratch_folder():
        for name in sys.argv[1:] or by_name:
            by_name[name]()


def add_names(parser: argparse.ArgumentParser, flag: str, names: Iterable[str]) -> None:
    """Adds an option that picks some of the names, with its first letter as its short form."""
    every = list(names)
    parser.add_argument(
        flag[1:3],
        flag,
        nargs="+",
        choices=every,
        default=every,
        metavar="NAME",
        help=", ".join(every),
    )


@functools.cache
def library(name: str) -> Path:
    """Builds bench/NAME.c as a shared library."""
    output = BUILD / f"bench_{name}.so"
    run("cc", "-O2", "-shared", "-fPIC", HERE / f"{name}.c", "-o", output, "-ldl", "-lrt")
    return output


def print_table(rows: Sequence[Sequence[str]]) -> None:
    """The first column goes to the left, and the others to the right."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for first, *others in rows:
        cells = (cell.rjust(width) for cell, width in zip(others, widths[1:], strict=True))
        print("  ".join([first.ljust(widths[0]), *cells]).rstrip(), flush=True)


def show(what: str, figure: str, target: str = "", met: bool = True) -> None:
    """One figure as soon as it is known, beside its target if it has one."""
    verdict = f"{'ok' if met else 'MISSED':8}{target}" if target else ""
    print(f"{what:56}{figure:>14}  {verdict}".rstrip(), flush=True)
