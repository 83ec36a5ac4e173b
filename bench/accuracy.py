"""How far profiles are from the truth, on generated programs that time their own steps.

A cell of the table is the worst error of a step's share, in points: in CPU time, in wall time and,
for tasks, in awaiting time. With one program, or with --verbose, every step is shown.
"""

import argparse
import functools
import math
import statistics
import subprocess
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from measuring import add_names, bounded, print_table, scratch_folder
from profilers import KILOHERTZ, PYTHON_WITH_SAMPLER, Profiler, sampler, spy

import step_shares
from harness import report, run
from stacks import name_of
from step_programs import TEMPLATES, Program, generate
from step_shares import PROFILE, Share, Window, read_truth, total_error, worst_points

# With fewer, chance alone can put a share over three points off.
ENOUGH_SAMPLES = 2000


@dataclass(frozen=True)
class Outcome:
    views: dict[str, list[Share]]
    samples: int
    windows: list[Window] = field(default_factory=list)
    # A peer gives counts of samples, and no seconds.
    in_seconds: bool = True


def ours(
    how: Callable[..., None], denied: str | None, program: Program, options: argparse.Namespace
) -> Outcome:
    how(program, options.seconds, denied, ["-p", options.period] if options.period else [])
    windows = step_shares.windows(str(program))
    return Outcome(step_shares.shares(program), report(PROFILE)["samples"], windows)


def peer(
    make: Callable[..., Profiler],
    flags_of_views: dict[str, list[str]],
    program: Program,
    options: argparse.Namespace,
) -> Outcome:
    """It needs a run for each view. It is asked for 1 kHz, so that it too has enough samples."""
    views, samples = {}, []
    for view, flags in flags_of_views.items():
        profiler = make("peer", *flags, *["--subprocesses"] * program.works_in_children)
        for earlier in profiler.output.parent.glob(f"{profiler.output.stem}*"):
            earlier.unlink()
        arguments = step_shares.prepare(program, options.seconds)
        command = profiler.command(profiler.python, *arguments, period=options.period or KILOHERTZ)
        run(
            *bounded(*command, seconds=math.ceil(20 + 6 * options.seconds)),
            status=None,
            timeout=None,
        )
        stacks = profiler.recording().stacks
        counts = {
            name: sum(count for frames, count in stacks if name in map(name_of, frames))
            for name in program.names
        }
        views[view] = step_shares.compare(program, view, counts)
        samples.append(round(sum(counts.values())))
    return Outcome(views, min(samples), in_seconds=False)


SUBJECTS = {
    "record": functools.partial(ours, step_shares.record, None),
    "record-no-perf": functools.partial(ours, step_shares.record, "perf_event_open"),
    "attach": functools.partial(ours, step_shares.attach, None),
    "attach-no-perf": functools.partial(ours, step_shares.attach, "perf_event_open"),
    "py-spy": functools.partial(peer, spy, {"cpu": [], "wall": ["--idle"]}),
}
if PYTHON_WITH_SAMPLER:
    SUBJECTS["sampler"] = functools.partial(peer, sampler, {"cpu": ["--mode=cpu"], "wall": []})


def print_steps(title: str, program: Program, outcome: Outcome) -> None:
    truth = read_truth()
    print(
        f"{title}: {outcome.samples} samples. The steps took {sum(truth['wall']):.3f} s of a run of"
        f" {program.width} x {truth['run_seconds']:.3f} s, and {sum(truth['cpu']):.3f} s of CPU;"
        f" the first process used {truth['process_cpu_seconds']:.3f} s."
    )
    steps = dict(zip(program.names, program.steps, strict=True))
    rows = [["", "length", "true", "reported", "margin", "true", "reported", "points"]]
    for view, shares in outcome.views.items():
        for share in shares:
            step, margin = steps[share.name], share.margin_seconds
            rows.append(
                [
                    f"{view:9}{share.name}",
                    f"{step.times} x {step.seconds * 1e3:.3f} ms",
                    f"{share.true_seconds:.3f} s",
                    f"{share.reported_seconds:.3f} s" if outcome.in_seconds else "",
                    ""
                    if margin is None
                    else f"{'' if share.within_margin else 'past '}{margin:.3f} s",
                    f"{share.true:.1%}",
                    f"{share.reported:.1%}",
                    f"{share.points:+.1f}",
                ]
            )
    print_table(rows)
    for window in outcome.windows:
        if not window.right:
            print(
                f"from {window.start:.3f} s, the main thread has {window.reported_seconds:.3f} s"
                f" in a window of {window.seconds:.3f} s"
            )
    print(flush=True)


def errors(outcomes: Sequence[Outcome], combine: Callable[[list[float]], float] = max) -> str:
    views = dict.fromkeys(view for outcome in outcomes for view in outcome.views)
    points = ([worst_points(o.views[view]) for o in outcomes if view in o.views] for view in views)
    return " / ".join(f"{combine(each):4.1f}" for each in points)


def cell(outcomes: Sequence[Outcome | None]) -> str:
    if None in outcomes:
        return "failed"
    return "*" * any(outcome.samples < ENOUGH_SAMPLES for outcome in outcomes) + errors(outcomes)


def part(truths: Sequence[bool]) -> str:
    return f"{sum(truths)} of {len(truths)}" if truths else ""


def summary(outcomes: Sequence[Outcome]) -> dict[str, str]:
    shares = [share for outcome in outcomes for view in outcome.views.values() for share in view]
    stated = [share for share in shares if share.margin_seconds is not None]
    misses = math.hypot(*(share.reported_seconds - share.true_seconds for share in stated))
    margins = math.hypot(*(share.margin_seconds for share in stated))
    timed = (view for outcome in outcomes if outcome.in_seconds for view in outcome.views.values())
    totals = [total_error(view) for view in timed]
    return {
        "worst": errors(outcomes),
        "median": errors(outcomes, statistics.median),
        "worst total of the steps": f"{max(totals, key=abs):+.1%}" if totals else "",
        "shares within 3 points": part([abs(share.points) <= 3 for share in shares]),
        "truths within the margin": part([share.within_margin for share in stated]),
        # The margin of a 95% interval should be 1.96 times the typical error.
        "margin over what errors need": f"{margins / (1.96 * misses):.2f}" if misses else "",
        "windows right": part([window.right for each in outcomes for window in each.windows]),
    }


def measure(name: str, subject: str, seed: int, options: argparse.Namespace) -> Outcome | None:
    program, title = generate(name, seed), f"{name}, seed {seed}, {subject}"
    try:
        outcome = SUBJECTS[subject](program, options)
    except (AssertionError, OSError, subprocess.TimeoutExpired) as error:
        print(f"{title} failed: {error!r}", flush=True)
        return None
    if options.verbose or len(options.programs) == 1:
        print_steps(title, program, outcome)
    return outcome


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add_names(parser, "--programs", TEMPLATES)
    add_names(parser, "--subjects", SUBJECTS)
    parser.add_argument("--seeds", type=int, nargs="+", default=[1], help="one run for each")
    parser.add_argument("--seconds", type=float, default=2.2, help="CPU time of a run's steps")
    parser.add_argument("--period", type=float, help="a fixed period for every subject")
    parser.add_argument(
        "--keep", type=Path, metavar="FOLDER", help="leave the last run's files there"
    )
    parser.add_argument("-v", "--verbose", action="store_true", help="show every step")
    return parser.parse_args()


def main(options: argparse.Namespace) -> None:
    found = {
        (name, subject): [measure(name, subject, seed, options) for seed in options.seeds]
        for name in options.programs
        for subject in options.subjects
    }
    rows = [["points off: CPU / wall", *options.subjects]]
    for name in options.programs:
        rows.append([name, *(cell(found[name, subject]) for subject in options.subjects)])
    summaries = [
        summary([each for name in options.programs for each in found[name, subject] if each])
        for subject in options.subjects
    ]
    rows += [[what, *(each[what] for each in summaries)] for what in summaries[0]]
    print_table(rows)
    print(f"* A run had under {ENOUGH_SAMPLES:,} samples.")


if __name__ == "__main__":
    given = parse_arguments()
    with scratch_folder(given.keep):
        main(given)
