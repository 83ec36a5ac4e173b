"""What recording a Python program costs, beside the floor and the peers.

python bench/cost.py [interrupts] [peers] [workloads] [programs] [operations] [start] [memory]
"""

import json
import re
import time
from collections.abc import Iterable
from pathlib import Path

from measuring import HERE, Figures, interleaved, library, print_table, run_parts, show, usage
from profilers import (
    ALWAYS_ON,
    CLASSIC,
    FLOOR,
    KILOHERTZ,
    NOTHING,
    OURS,
    PEERS,
    THREADED_FLOOR,
    Profiler,
    installed,
    measure_gaps,
    nothing,
    ours,
)

from harness import DEFAULT_PYTHON, ENVIRONMENT, PROGRAMS, report, run
from stacks import impossible_among

ORDINARY = HERE / "programs" / "ordinary.py"
ENVIRONMENT["PYPERFORMANCE"] = str(installed("pyperformance") / "site")
PYTHON_ONLY = ours("vmprof-next, no native frames", "--no-native")


def gaps(
    profilers: Iterable[Profiler], period: float = KILOHERTZ, depth: int = 30, rounds: int = 9
) -> dict[Profiler, Figures]:
    spin = [HERE / "programs" / "spin.py", library("gaps"), depth, 1]
    return measure_gaps(profilers, lambda profiler: [profiler.python, *spin], period, rounds)


def interrupts() -> None:
    found = gaps([FLOOR, OURS, PYTHON_ONLY], rounds=15)
    floor, all_in = found[FLOOR], found[OURS]["all"]
    show("an empty handler's interrupt", f"{floor['interrupt'] * 1e6:.1f} µs")
    for profiler, most in (PYTHON_ONLY, 2), (OURS, 5):
        handler = (found[profiler]["interrupt"] - floor["interrupt"]) * 1e6
        show(f"handler, {profiler.name}", f"{handler:.1f} µs", f"{most} µs", handler <= most)
    show("floor at 1 kHz", f"{floor['all']:.2%}")
    show("collector at 1 kHz", f"{found[OURS]['others']:.2%}")
    show("all in at 1 kHz", f"{all_in:.2%}", "floor + 0.5", all_in <= floor["all"] + 0.005)
    all_in = gaps([OURS], ALWAYS_ON, rounds=15)[OURS]["all"]
    show("all in at 99 Hz", f"{all_in:.2%}", "0.5%", all_in <= 0.005)
    for depth in 300, 3000:
        show(f"all in at 1 kHz, {depth} frames", f"{gaps([OURS], depth=depth)[OURS]['all']:.2%}")


def from_program(frames: list[str]) -> list[str]:
    """Without the frames of a peer's launcher, or native ones, which not every peer tells apart."""
    return [frame for frame in frames if "call_graph.py:" in frame]


def peers() -> None:
    graph, seconds = PROGRAMS / "call_graph.py", 4
    possible = json.loads(run(DEFAULT_PYTHON, graph, "list").stdout)["stacks"]
    rows = [("", "Hz", "impossible", "program slowed", "other CPU", "all in", "at 1 kHz")]
    for profiler, figures in gaps([OURS, *PEERS], rounds=5).items():
        start = time.perf_counter()
        profiler.run(profiler.python, graph, "run", seconds)
        sampled_seconds = time.perf_counter() - start if profiler.by_wall_clock else seconds
        stacks = [(from_program(frames), n) for frames, n in profiler.recording().stacks]
        impossible, samples = impossible_among(stacks, possible)
        rate = samples / sampled_seconds
        shares = [figures[name] for name in ("stolen", "others", "all")]
        shares = [sum(impossible.values()) / samples, *shares, figures["all"] * 1000 / rate]
        rows.append((profiler.name, f"{rate:.0f}", *(f"{share:.1%}" for share in shares)))
    print_table(rows)


def workloads() -> None:
    """Whole runs, which resolve only a few percent."""
    for work in "calls", "deep", "arrays", "threads", "raytrace", "pyflate":
        failed: set[Profiler] = set()

        def timed(profiler: Profiler, work: str = work, failed: set[Profiler] = failed) -> Figures:
            if profiler not in failed:
                output = profiler.run(profiler.python, ORDINARY, work).stdout
                for took in re.findall(r"took (\S+)", output):
                    return {"seconds": float(took)}
            failed.add(profiler)
            return {"seconds": 0}

        compared = [p for p in (FLOOR, OURS, *PEERS) if work != "arrays" or has_numpy(p.python)]
        ways = {*(nothing(p.python) for p in compared), *compared}
        found = interleaved({p: lambda p=p: timed(p) for p in ways}, 3)
        rows = [(work, "slowed", "Hz", "bytes a sample")]
        for profiler in compared:
            if profiler in failed:
                rows.append((f"  {profiler.name}", "hung or died", "", ""))
                continue
            seconds, figures = found[profiler]["seconds"], ("", "")
            if profiler.read_stacks:
                kept = profiler.recording()
                figures = f"{kept.samples / seconds:.0f}", f"{kept.size / (kept.samples or 1):.1f}"
            slowed = seconds / found[nothing(profiler.python)]["seconds"] - 1
            rows.append((f"  {profiler.name}", f"{slowed:+.0%}", *figures))
        print_table(rows)


def has_numpy(python: str) -> bool:
    return not run(python, "-c", "import numpy", status=None).returncode


def programs() -> None:
    """What the collector uses in two to ten seconds of each, and what it writes."""
    rows = [("", "collector", "at 99 Hz", "Hz", "covered", "bytes a sample", "vmprof's")]
    for work in "syntax", "text", "database", "arrays", "tasks", "threads", "go":
        shares = []
        for period in ALWAYS_ON, KILOHERTZ:
            OURS.run(DEFAULT_PYTHON, ORDINARY, work, 12, period=period)
            summary = report(OURS.output)
            shares.insert(0, summary["collector_cpu_seconds"] / summary["os_cpu_seconds"])
        CLASSIC.run(DEFAULT_PYTHON, ORDINARY, work, 4)
        sizes = [p.output.stat().st_size / report(p.output)["samples"] for p in (OURS, CLASSIC)]
        rows.append(
            (
                work,
                *(f"{share:.2%}" for share in shares),
                f"{summary['rate_hz']:.0f}",
                f"{summary['cpu_seconds'] / summary['os_cpu_seconds']:.1%}",
                *(f"{size:.1f}" for size in sizes),
            )
        )
    print_table(rows)
    OURS.run(DEFAULT_PYTHON, HERE / "programs" / "spin.py", library("gaps"), 30, 5)
    size = OURS.output.stat().st_size / report(OURS.output)["samples"]
    show("bytes a sample, steady loop", f"{size:.1f}", "12", size <= 12)


def operations() -> None:
    """Costs that come with the clock or with a second thread, and not with each sample."""
    compared = [NOTHING, FLOOR, THREADED_FLOOR, OURS]
    rows = [("µs", *(profiler.name for profiler in compared))]
    for name in "query", "wrap", "hand_over", "thread", "fork", "spawn":

        def timed(profiler: Profiler, name: str = name) -> Figures:
            program = [DEFAULT_PYTHON, HERE / "programs" / "operations.py", name]
            return {"µs": float(profiler.run(*program).stdout)}

        found = interleaved({p: lambda p=p: timed(p) for p in compared}, 7)
        rows.append((name, *(f"{found[profiler]['µs']:.1f}" for profiler in compared)))
    print_table(rows)


START = """
import sys, time
{imports}
start = time.perf_counter()
import vmprof
with vmprof.record("start.vmprof"):
    pass
print(time.perf_counter() - start)
"""


def start() -> None:
    for imports in "pass", "import numpy":
        Path("start.py").write_text(imports)
        inside = interleaved(
            {
                0: lambda i=imports: {
                    "s": float(run(DEFAULT_PYTHON, "-c", START.format(imports=i)).stdout)
                }
            },
            15,
        )[0]["s"]
        show(
            f"import, start, stop after `{imports}`",
            f"{inside * 1e3:.1f} ms",
            "20 ms",
            inside <= 0.02,
        )
        commands = {
            "python": [DEFAULT_PYTHON, "start.py"],
            "record": OURS.command(DEFAULT_PYTHON, "start.py"),
            "python -m vmprof": [DEFAULT_PYTHON, "-m", "vmprof", "-o", "m.vmprof", "start.py"],
            "the original's -m vmprof": CLASSIC.command(DEFAULT_PYTHON, "start.py"),
        }
        found = interleaved({n: lambda c=c: usage(*c)._asdict() for n, c in commands.items()}, 15)
        plain = found.pop("python")["wall_seconds"]
        for name, figures in found.items():
            added = figures["wall_seconds"] - plain
            target = ("40 ms", added <= 0.04) if name == "record" else ()
            show(f"added by {name} to `{imports}`", f"{added * 1e3:.1f} ms", *target)


THREADS = """
import threading, time
def work():
    end = time.thread_time() + 0.01
    while time.thread_time() < end:
        pass
    done.wait()
done = threading.Barrier({count})
for _ in range({count}):
    threading.Thread(target=work).start()
"""


def memory() -> None:
    def added(*arguments: object) -> float:
        """Peak resident MiB. The launcher, which is smaller than the program, is not in it."""
        plain, recorded = (usage(*p.command(DEFAULT_PYTHON, *arguments)) for p in (NOTHING, OURS))
        return recorded.mebibytes - plain.mebibytes

    for work, times in ("text", 1), ("syntax", 1), ("syntax", 20), ("arrays", 1):
        size = added(ORDINARY, work, times)
        show(f"memory added to {work}, {times} times", f"{size:.1f} MiB", "8 MiB", size <= 8)
    each = (added("-c", THREADS.format(count=301)) - added("-c", THREADS.format(count=1))) / 300
    show("memory added for a thread", f"{each * 1024:.0f} KiB", "128 KiB", each <= 1 / 8)


if __name__ == "__main__":
    run_parts(interrupts, peers, workloads, programs, operations, start, memory)
