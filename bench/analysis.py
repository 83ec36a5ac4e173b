"""`report` and `convert` on large synthetic profiles: CPU time and peak memory.

    python bench/analysis.py

Each figure is the best of three runs.
"""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parent.parent / "tests"))

from harness import FIXTURES, VMPROF, run


def measure(title: str, *arguments: str) -> None:
    usages = []
    for _ in range(3):
        child = subprocess.Popen([VMPROF, *arguments], stdout=subprocess.DEVNULL)
        _, status, usage = os.wait4(child.pid, 0)
        child.returncode = os.waitstatus_to_exitcode(status)
        if child.returncode:
            sys.exit(f"{title}: vmprof failed")
        usages.append((usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024))
    seconds, mebibytes = min(usages)
    print(f"{title:<44}{seconds:8.2f}{mebibytes:8.0f}", flush=True)


def main() -> None:
    run(FIXTURES / "synthesize", "1m", "samples=1000000", "stacks=100000")
    run(FIXTURES / "synthesize", "10m", "samples=10000000", "stacks=100000")
    run(FIXTURES / "synthesize", "small", "samples=1000", "stacks=200")
    Path("many").mkdir()
    for number in range(2000):
        shutil.copy("small", f"many/{number}.vmprof")

    print(f"{'100,000 distinct stacks':<44}{'CPU s':>8}{'MiB':>8}")
    measure("report, 1M samples", "report", "1m")
    measure("report, 10M samples", "report", "10m")
    measure("report --wall, 1M", "report", "--wall", "1m")
    measure("report --json, 1M", "report", "--json", "1m")
    measure(
        "report --hide --group-by thread, 1M", "report", "--hide=orm", "--group-by=thread", "1m"
    )
    measure("convert to .vmprof, 1M", "convert", "1m", "-o", "out.vmprof")
    measure("convert to .folded, 1M", "convert", "1m", "-o", "out.folded")
    measure("report of that .folded", "report", "out.folded")
    measure("report, 2,000 files of 1,000 samples", "report", "many")
    measure("report, 1,000 samples", "report", "small")
    print(f"1M samples take {Path('1m').stat().st_size / 1e6:.1f} bytes each")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        main()
