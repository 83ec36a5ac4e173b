"""Each export of a million samples with 100,000 stacks, and `report` against `go tool pprof -top`.

    python bench/exports.py [SAMPLES]

Times are CPU time, reading the input included: the least of three runs.
"""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parent.parent / "tests"))

from harness import FIXTURES, VMPROF, run


def cost(*command: object) -> tuple[float, float]:
    """Seconds, and MiB at the peak."""
    runs = []
    for _ in range(3):
        process = subprocess.Popen([str(word) for word in command], stdout=subprocess.DEVNULL)
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = status
        assert status == 0, command
        runs.append((usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024))
    return min(runs)


def main() -> None:
    samples = int(sys.argv[1]) if len(sys.argv) > 1 else 1_000_000
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        run(FIXTURES / "synthesize", "in.vmprof", f"samples={samples}", f"stacks={samples // 10}")
        print(f"{'':24}{'seconds':>8}{'peak MiB':>10}{'file MiB':>10}")
        for ending in ("pb.gz", "speedscope.json", "firefox.json", "callgrind"):
            output = Path(f"out.{ending}")
            seconds, peak = cost(VMPROF, "convert", "in.vmprof", "-o", output)
            print(f"{ending:24}{seconds:8.2f}{peak:10.0f}{output.stat().st_size / 2**20:10.1f}")
        ours, peak = cost(VMPROF, "report", "in.vmprof")
        print(f"{'vmprof report':24}{ours:8.2f}{peak:10.0f}")
        if shutil.which("go"):
            theirs, peak = cost("go", "tool", "pprof", "-top", "out.pb.gz")
            print(f"{'go tool pprof -top':24}{theirs:8.2f}{peak:10.0f}  {theirs / ours:.1f} times")


if __name__ == "__main__":
    main()
