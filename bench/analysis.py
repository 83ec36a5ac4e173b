"""`report` and `convert` on a million samples with 100,000 stacks: the best of three runs.

python bench/analysis.py [reports] [exports]
"""

import shutil
from pathlib import Path

from measuring import run_parts, show, usage

from harness import FIXTURES, VMPROF, run


def measure(title: str, *command: object) -> float:
    used = usage(*command, runs=3)
    show(title, f"{used.seconds:.2f} s CPU, {used.mebibytes:4.0f} MiB")
    return used.seconds


def synthesize(name: str, samples: int, stacks: int = 100_000) -> None:
    run(FIXTURES / "synthesize", name, f"samples={samples}", f"stacks={stacks}")


def reports() -> None:
    synthesize("1m", 1_000_000)
    synthesize("10m", 10_000_000)
    synthesize("small", 1000, stacks=200)
    Path("many").mkdir()
    for number in range(2000):
        shutil.copy("small", f"many/{number}.vmprof")
    for flags in [], ["--wall"], ["--json"], ["--hide=orm", "--group-by=thread"]:
        measure(" ".join(["report", *flags]), VMPROF, "report", *flags, "1m")
    measure("report, ten million samples", VMPROF, "report", "10m")
    measure("report, 2,000 files of 1,000 samples", VMPROF, "report", "many")
    measure("report, 1,000 samples", VMPROF, "report", "small")


def exports() -> None:
    synthesize("1m", 1_000_000)
    endings = "vmprof prof folded html pb.gz speedscope.json firefox.json callgrind"
    for ending in endings.split():
        measure(f"convert to .{ending}", VMPROF, "convert", "1m", "-o", f"out.{ending}")
    measure("report of the .folded", VMPROF, "report", "out.folded")
    ours = measure("report", VMPROF, "report", "1m")
    ratio = measure("go tool pprof -top", "go", "tool", "pprof", "-top", "out.pb.gz") / ours
    show("report against pprof", f"{ratio:.1f}x", "5x", ratio >= 5)


if __name__ == "__main__":
    run_parts(reports, exports)
