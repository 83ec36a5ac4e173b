"""The profilers that are compared: how each is installed, run and read back.

    python bench/profilers.py     installs the peers

Each writes the most compact format it has that keeps every stack. A period of None leaves the rate
to the profiler.
"""

import functools
import json
import platform
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from subprocess import CompletedProcess

from measuring import Figures, bounded, interleaved, library

from harness import CPYTHONS, DEFAULT_PYTHON, VMPROF, Python, folded, report, run
from install_peers import FOLDER, install

KILOHERTZ = 0.00099
PYTHON_WITH_SAMPLER = CPYTHONS.get("cpython3.15")

Words = Sequence[object]
# Frames from root to leaf, as "name (file:line)", and how many samples had them.
Stacks = list[tuple[list[str], float]]

ORIGINAL = f"vmprof-{Python(DEFAULT_PYTHON).name}"
MUSL = [f"--platform=musllinux_1_{minor}_{platform.machine()}" for minor in (1, 2)]
PACKAGES = {
    ORIGINAL: [["vmprof", "numpy"]],
    "py-spy": [["py-spy"]],
    "libraries": [["numba", "scikit-learn", "polars", "opencv-python-headless", "torch", "black"]],
    "memory-profilers": [["memray", "scalene", "numpy"]],
    "austin": [
        ["austin-python"],
        ["--only-binary=:all:", *MUSL, f"--target={FOLDER}/austin/musl", "austin-dist"],
    ],
}


def installed(name: str) -> Path:
    """The environment of one of PACKAGES, which is set up at first use."""
    install(name, PACKAGES[name], DEFAULT_PYTHON)
    return FOLDER / name


@dataclass(frozen=True)
class Recording:
    stacks: Stacks
    size: int

    @property
    def samples(self) -> float:
        return sum(count for _, count in self.stacks)


@dataclass(frozen=True)
class Profiler:
    name: str
    # From the period, the output, the program and its arguments to the whole command.
    wrap: Callable[[float | None, Path, Words], Words]
    read_stacks: Callable[[Path], Stacks] | None = None
    python: str = DEFAULT_PYTHON
    by_wall_clock: bool = False
    # The same as `wrap`, for a process ID.
    attach: Callable[[float | None, Path, int], Words] | None = None

    @property
    def output(self) -> Path:
        return Path(re.sub(r"\W+", "-", self.name) + ".vmprof")

    def command(self, *program: object, period: float | None = KILOHERTZ) -> list[str]:
        """Peers want `program` to be self.python, then a script and its arguments."""
        return [str(word) for word in self.wrap(period, self.output, program)]

    def attach_command(self, pid: int, period: float | None) -> Words:
        assert self.attach, f"{self.name} cannot attach"
        return self.attach(period, self.output, pid)

    def run(self, *program: object, period: float | None = KILOHERTZ) -> CompletedProcess[str]:
        self.output.unlink(missing_ok=True)
        command = bounded(*self.command(*program, period=period), seconds=20)
        # Some peers fail as their program ends, with the profile already written.
        return run(*command, status=None if self.by_wall_clock else 0)

    def recording(self) -> Recording:
        """What the last run in this folder recorded."""
        assert self.read_stacks, f"{self.name} records nothing"
        return Recording(self.read_stacks(self.output), self.output.stat().st_size)


def _plain(_period: float, _output: Path, program: Words) -> Words:
    return program


def _floor(period: float, _output: Path, program: Words) -> Words:
    return [
        "env",
        f"LD_PRELOAD={library('floor')}",
        f"FLOOR_PERIOD_NS={period * 1e9:.0f}",
        *program,
    ]


def _period(period: float | None) -> Words:
    return ["-p", period] if period else []


def _rate(period: float | None) -> Words:
    return ["-r", round(1 / period)] if period else []


def _ours(flags: Words, period: float | None, output: Path, program: Words) -> Words:
    return [VMPROF, "record", "-q", *_period(period), "-o", output, *flags, "--", *program]


def _ours_attached(flags: Words, period: float | None, output: Path, pid: int) -> Words:
    return [VMPROF, "attach", "-q", *_period(period), "-o", output, *flags, pid]


def _original(period: float, output: Path, program: Words) -> Words:
    python = ["env", "-u", "PYTHONPATH", installed(ORIGINAL) / "bin" / "python"]
    return [*python, "-m", "vmprof", "-p", period, "-o", output, *program[1:]]


def _memory_peer(words: Words, _period: float | None, output: Path, program: Words) -> Words:
    python = installed("memory-profilers") / "bin" / "python"
    return [python, "-m", *words, "-o", output, *program[1:]]


def py_spy() -> Path:
    return installed("py-spy") / "bin" / "py-spy"


def _py_spy(flags: Words, period: float | None, output: Path, target: Words | int) -> Words:
    whom = ["--pid", target] if isinstance(target, int) else ["--", *target]
    return [py_spy(), "record", *_rate(period), "-f", "raw", "-o", output, *flags, *whom]


def _austin(flags: Words, period: float, output: Path, program: Words) -> Words:
    austin = installed("austin") / "musl" / "bin" / "austin"
    return [austin, "--cpu", *flags, "-i", round(period * 1e6), "-o", output, *program]


def _sampler(flags: Words, period: float | None, output: Path, program: Words) -> Words:
    settings = [*_rate(period), "-o", output, *flags]
    return [program[0], "-m", "profiling.sampling", "run", *settings, *program[1:]]


def _read_ours(output: Path) -> Stacks:
    """Samples weigh what they took, so each stack gets its share of their number."""
    stacks = folded(output)
    each = report(output)["samples"] / (sum(seconds for _, seconds in stacks) or 1)
    return [(frames, seconds * each) for frames, seconds in stacks]


def _read_collapsed(path: Path) -> Stacks:
    lines = (line.rpartition(" ") for line in path.read_text(errors="replace").splitlines())
    return [
        (stack.split(";"), int(n)) for stack, _, n in lines if n.isdigit() and stack[:1] not in "#"
    ]


def _respell(frames: list[str]) -> list[str]:
    """From "file:name:line". What names the process or the thread goes."""
    found = (re.fullmatch(r"(.*):(.*):(-?\d+)", frame) for frame in frames)
    return [f"{parts[2]} ({parts[1]}:{abs(int(parts[3]))})" for parts in found if parts]


def _read_austin(output: Path) -> Stacks:
    text = output.with_suffix(".txt")
    # It converts up to the damage that Austin leaves in some of its files.
    run(installed("austin") / "bin" / "mojo2austin", output, text, status=None)
    return [(_respell(frames), 1) for frames, _microseconds in _read_collapsed(text)]


def _read_sampler(output: Path) -> Stacks:
    """Each child that it followed has a file of its own."""
    text, stacks = output.with_suffix(".txt"), []
    for path in output, *output.parent.glob(f"{output.stem}_*{output.suffix}"):
        replay = ["-m", "profiling.sampling", "replay", "--collapsed", "-o", text, path]
        # A child that ended too soon leaves a file that cannot be read.
        if not run(PYTHON_WITH_SAMPLER, *replay, status=0 if path == output else None).returncode:
            stacks += [(_respell(frames), count) for frames, count in _read_collapsed(text)]
    return stacks


def ours(name: str, *flags: object) -> Profiler:
    attach = functools.partial(_ours_attached, flags)
    return Profiler(name, functools.partial(_ours, flags), _read_ours, attach=attach)


def spy(name: str, *flags: str) -> Profiler:
    wrap = functools.partial(_py_spy, flags)
    return Profiler(name, wrap, _read_collapsed, by_wall_clock=True, attach=wrap)


def _austin_with(name: str, *flags: str) -> Profiler:
    return Profiler(name, functools.partial(_austin, flags), _read_austin, by_wall_clock=True)


def sampler(name: str, *flags: str) -> Profiler:
    wrap = functools.partial(_sampler, ["--all-threads", "--binary", *flags])
    return Profiler(name, wrap, _read_sampler, PYTHON_WITH_SAMPLER, by_wall_clock=True)


def nothing(python: str = DEFAULT_PYTHON) -> Profiler:
    return Profiler("nothing", _plain, python=python)


NOTHING = nothing()
FLOOR = Profiler("floor", _floor)
OURS = ours("vmprof-next")
OURS_WITH_HEAP = ours("vmprof-next, heap", "--heap")
MEMRAY = Profiler("memray", functools.partial(_memory_peer, ["memray", "run", "-q"]))
SCALENE = Profiler("Scalene", functools.partial(_memory_peer, ["scalene", "run"]))
CLASSIC = Profiler("vmprof", _original, _read_ours)
PY_SPY = spy("py-spy, pausing")
PY_SPY_NATIVE = spy("py-spy, native", "--native")
# With no options it samples the main thread alone, and keeps no stacks.
DEFAULT_SAMPLER = Profiler(
    "3.15 sampler", functools.partial(_sampler, []), None, PYTHON_WITH_SAMPLER, by_wall_clock=True
)
PEERS = [
    CLASSIC,
    PY_SPY,
    spy("py-spy, not pausing", "--nonblocking"),
    PY_SPY_NATIVE,
    _austin_with("Austin"),
]
if PYTHON_WITH_SAMPLER:
    # Its CPU mode records nothing when it pauses, since a paused thread is not running.
    PEERS += [sampler("3.15 sampler, pausing", "--blocking"), sampler("3.15 sampler, not pausing")]


def measure_gaps(
    profilers: Iterable[Profiler], program: Callable[[Profiler], Words], period: float, rounds: int
) -> dict[Profiler, Figures]:
    """What each takes from a program that calls gaps.c, and uses beside it, over no profiler."""

    def spin(profiler: Profiler) -> Figures:
        lines = profiler.run(*program(profiler), period=period).stdout.splitlines()
        return json.loads(next(line for line in lines if line.startswith("{")))

    found = interleaved({p: functools.partial(spin, p) for p in [NOTHING, *profilers]}, rounds)
    noise = found.pop(NOTHING)["stolen"]
    for figures in found.values():
        figures["stolen"] -= noise
        figures["all"] = figures["stolen"] + figures["others"]
    return found


if __name__ == "__main__":
    for wanted in PACKAGES:
        installed(wanted)
