"""What a process holds, as seen from outside, and whether that stays flat."""

import contextlib
import os
import statistics
from pathlib import Path

# How much each may rise from the second quarter of a run to the last.
ALLOWED = {"KiB": 2048, "mappings": 8, "threads": 2, "timers": 2, "fds": 2, "collector fds": 2}


def footprint(pid):
    process = Path(f"/proc/{pid}")
    status = dict(line.split(":", 1) for line in (process / "status").read_text().splitlines())
    private = 0
    for task in (process / "task").iterdir():
        with contextlib.suppress(OSError):  # it has just ended
            if (task / "comm").read_text() == "vmprof\n":
                private = len(os.listdir(task / "fd"))
    return {
        "KiB": int(status["RssAnon"].split()[0]),
        "mappings": (process / "maps").read_text().count("\n"),
        "threads": int(status["Threads"]),
        "timers": (process / "timers").read_text().count("ID:"),
        "fds": len(os.listdir(process / "fd")),
        "collector fds": private,
    }


def assert_flat(history):
    size = len(history) // 4
    quarters = [history[i * size : (i + 1) * size] for i in range(4)]
    medians = {
        key: [statistics.median_low(moment[key] for moment in quarter) for quarter in quarters]
        for key in ALLOWED
    }
    for key, values in medians.items():
        print(f"{key:>14}", *(f"{value:8}" for value in values))
    grown = [key for key, values in medians.items() if values[3] > values[1] + ALLOWED[key]]
    assert not grown, grown
