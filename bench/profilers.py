"""The profilers that are compared: how each is installed, run and read back.

    python bench/profilers.py     installs the peers

Each is asked for the same rate, and writes the most compact format it has that keeps every stack.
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
ALWAYS_ON = 0.0101
PYTHON_WITH_SAMPLER = CPYTHONS.get("cpython3.15")

Words = Sequence[object]
# Frames from root to leaf, as "name (file:line)", and how many samples had them.
Stacks = list[tuple[list[str], float]]

ORIGINAL = f"vmprof-{Python(DEFAULT_PYTHON).name}"
MUSL = [f"--platform=musllinux_1_{minor}_{platform.machine()}" for minor in (1, 2)]
PACKAGES = {
    ORIGINAL: [["vmprof", "numpy"]],
    "py-spy": [["py-spy"]],
    "pyperformance": [
        ["--no-deps", f"--target={FOLDER}/pyperformance/site", "pyperformance", "pyperf", "psutil"]
    ],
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
    wrap: Callable[[float, Path, Words], Words]
    read_stacks: Callable[[Path], Stacks] | None = None
    python: str = DEFAULT_PYTHON
    by_wall_clock: bool = False
    samples_idle_threads: bool = False

    @property
    def output(self) -> Path:
        return Path(re.sub(r"\W+", "-", self.name) + ".vmprof")

    def command(self, *program: object, period: float = KILOHERTZ) -> list[str]:
        """Peers want `program` to be self.python, then a script and its arguments."""
        return [str(word) for word in self.wrap(period, self.output, program)]

    def run(self, *program: object, period: float = KILOHERTZ) -> CompletedProcess[str]:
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


def _floor_with_thread(period: float, output: Path, program: Words) -> Words:
    return ["env", "FLOOR_THREAD=1", *_floor(period, output, program)]


def _ours(flags: Words, period: float, output: Path, program: Words) -> Words:
    return [VMPROF, "record", "-q", "-p", period, "-o", output, *flags, "--", *program]


def _original(period: float, output: Path, program: Words) -> Words:
    python = ["env", "-u", "PYTHONPATH", installed(ORIGINAL) / "bin" / "python"]
    return [*python, "-m", "vmprof", "-p", period, "-o", output, *program[1:]]


def _py_spy(flags: Words, period: float, output: Path, program: Words) -> Words:
    settings = ["-r", round(1 / period), "-f", "raw", "-o", output, *flags]
    return [installed("py-spy") / "bin" / "py-spy", "record", *settings, "--", *program]


def _austin(flags: Words, period: float, output: Path, program: Words) -> Words:
    austin = installed("austin") / "musl" / "bin" / "austin"
    return [austin, "--cpu", *flags, "-i", round(period * 1e6), "-o", output, *program]


def _sampler(flags: Words, period: float, output: Path, program: Words) -> Words:
    # Its CPU mode records nothing when it pauses, since a paused thread is not running.
    settings = ["-r", round(1 / period), "--all-threads", "--binary", "-o", output, *flags]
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
    text = output.with_suffix(".txt")
    run(
        PYTHON_WITH_SAMPLER, "-m", "profiling.sampling", "replay", "--collapsed", "-o", text, output
    )
    return [(_respell(frames), count) for frames, count in _read_collapsed(text)]


def ours(name: str, *flags: object) -> Profiler:
    return Profiler(name, functools.partial(_ours, flags), _read_ours)


def _spy(name: str, *flags: str) -> Profiler:
    return Profiler(name, functools.partial(_py_spy, flags), _read_collapsed, by_wall_clock=True)


def _austin_with(name: str, *flags: str) -> Profiler:
    return Profiler(name, functools.partial(_austin, flags), _read_austin, by_wall_clock=True)


def _bundled(name: str, *flags: str) -> Profiler:
    wrap = functools.partial(_sampler, flags)
    return Profiler(
        name,
        wrap,
        _read_sampler,
        PYTHON_WITH_SAMPLER,
        by_wall_clock=True,
        samples_idle_threads=True,
    )


def nothing(python: str = DEFAULT_PYTHON) -> Profiler:
    return Profiler("nothing", _plain, python=python)


NOTHING = nothing()
FLOOR = Profiler("floor", _floor)
# Once a process has a second thread, glibc's malloc and mutexes use atomic instructions.
THREADED_FLOOR = Profiler("floor, with an idle thread", _floor_with_thread)
OURS = ours("vmprof-next")
CLASSIC = Profiler("vmprof", _original, _read_ours)
PEERS = [
    CLASSIC,
    _spy("py-spy, pausing"),
    _spy("py-spy, not pausing", "--nonblocking"),
    _spy("py-spy, native", "--native"),
    _austin_with("Austin"),
]
# Those that can follow a server's workers.
PEERS_OF_TREES = [
    _spy("py-spy, pausing", "--subprocesses"),
    _spy("py-spy, not pausing", "--subprocesses", "--nonblocking"),
    _austin_with("Austin", "--children"),
]
if PYTHON_WITH_SAMPLER:
    PEERS += [
        _bundled("3.15 sampler, pausing", "--blocking"),
        _bundled("3.15 sampler, not pausing"),
    ]
    PEERS_OF_TREES += [_bundled("3.15 sampler, not pausing", "--subprocesses")]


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
