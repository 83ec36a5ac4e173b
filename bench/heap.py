"""How right a heap profile is against tracemalloc, and its file's size. Usage: heap.py [PART...]"""

import json
import math
import statistics
from pathlib import Path

from measuring import HERE, print_table, run_parts
from profilers import MEMRAY, OURS_WITH_HEAP

from harness import DEFAULT_PYTHON, run
from heap_records import MIB, Heap

RUNS = 10


def accuracy() -> None:
    program = [DEFAULT_PYTHON, HERE / "programs" / "holders.py"]
    exact = json.loads(run(*program, "trace", timeout=600).stdout)
    errors: dict[str, list[float]] = {name: [] for name in exact}
    covered = dict.fromkeys(exact, 0)
    for _ in range(RUNS):
        OURS_WITH_HEAP.run(*program, period=None)
        heap = Heap(OURS_WITH_HEAP.output)
        for name, size in exact.items():
            error = heap.held(name) * MIB - size
            margin = 1.96 * 1024 * math.sqrt(sum(change.variance for change in heap.under(name)))
            errors[name].append(error / size)
            # The odd small block beside a large one is either missed or stands for 256 KiB.
            covered[name] += abs(error) <= margin + (256 << 10)
    rows = [["held by", "MiB", "mean error", "worst error", "within its margin"]]
    for name, found in errors.items():
        mean, worst = statistics.mean(found), max(found, key=abs)
        size = f"{exact[name] / MIB:.0f}"
        rows.append([name, size, f"{mean:+.1%}", f"{worst:+.1%}", f"{covered[name]} of {RUNS}"])
    print_table(rows)


def file_size() -> None:
    """About a second each of the kinds of ordinary work that allocate most."""
    Path("work.py").write_text(
        "import sys, ordinary\n"
        "for kind, count in zip(sys.argv[1::2], sys.argv[2::2]):\n"
        "    operation = ordinary.prepared(kind)\n"
        "    for number in range(int(count)):\n"
        "        operation(number)\n"
    )
    Path("ordinary.py").symlink_to(HERE / "programs" / "ordinary.py")
    Path("shop.py").symlink_to(HERE / "programs" / "shop.py")
    work = "syntax 2500 wrap 6000 json 2500 allocation 900 compression 22000 numpy 2800 asyncio 600"
    rows = [["profiler", "KiB"]]
    for profiler in OURS_WITH_HEAP, MEMRAY:
        run(*profiler.command(DEFAULT_PYTHON, "work.py", *work.split(), period=None))
        rows.append([profiler.name, f"{profiler.output.stat().st_size / 1024:,.0f}"])
    print_table(rows)


if __name__ == "__main__":
    run_parts(accuracy, file_size)
