"""Against the original vmprof: reading a large classic file, and the cost of enable(fileno).

    python bench/classic.py [reading] [enable]

tests/install_peers.py installs the original. Times are CPU time, the interpreter's start included.
"""

import json
import random
import sys
from pathlib import Path

from measuring import Figures, interleaved, print_table, run_parts, usage

from classic_files import ClassicFile
from harness import DEFAULT_PYTHON, ENVIRONMENT, PYTHONS, Python, run
from install_peers import peer

# A tick of the kernel, which is all that the original's timer achieves.
ENABLE = """
import json, sys, tempfile, time, vmprof

def spin(depth, seconds):
    if depth:
        return spin(depth - 1, seconds)
    clock, stolen = time.perf_counter, 0.0
    last = clock()
    end = last + seconds
    while last < end:
        now = clock()
        if 1e-6 < now - last < 1e-4:  # longer gaps are other processes' turns
            stolen += now - last
        last = now
    return stolen

with tempfile.NamedTemporaryFile() as file:
    vmprof.is_enabled()
    noise = spin(30, 0.5)
    others, start = time.process_time() - time.thread_time(), time.thread_time()
    vmprof.enable(file.fileno(), 0.004)
    enabled = time.thread_time()
    stolen = spin(30, 0.5)
    spun = time.thread_time()
    vmprof.disable()
    ends = enabled - start + time.thread_time() - spun
    others = time.process_time() - time.thread_time() - others
    samples = len(vmprof.read_profile(file.name).profiles)
costs = {"samples": stolen - noise, "other threads": others, "start and stop": ends}
print(json.dumps({"Hz": samples / (spun - enabled), **costs}))
"""


def write_profile(path: Path, samples: int) -> None:
    """2,000 functions in 20,000 stacks of 5 to 25 frames, a few of which take most of the time."""
    rng, file = random.Random(1), ClassicFile()
    for n in range(2000):
        file.name(0x7F0000000000 + 64 * n, f"py:function_{n}:{n + 1}:/src/app/module_{n % 90}.py")
    records = []
    for _ in range(20_000):
        functions = [0]
        for _ in range(rng.randint(4, 24)):
            functions.append((functions[-1] * 7 + 1 + int(rng.expovariate(1.5))) % 2000)
        records.append(file.encode_sample([0x7F0000000000 + 64 * n for n in functions]))
    with open(path, "wb") as output:
        output.write(file.bytes)
        output.writelines(rng.choices(records, [1 / n for n in range(1, 20_001)], k=samples))
        file.bytes.clear()
        output.write(file.trailer().bytes)


ORIGINAL = str(peer("vmprof-newest") or sys.exit("run tests/install_peers.py first"))
SIDES = {
    "ours": (PYTHONS.get(Python(ORIGINAL).name, DEFAULT_PYTHON), ENVIRONMENT),
    "original": (ORIGINAL, {**ENVIRONMENT, "PYTHONPATH": ""}),
}


def reading() -> None:
    write_profile(Path("large.prof"), 1_000_000)
    jobs = {
        "vmprofshow tree": ["-m", "vmprof.show", "large.prof", "tree"],
        "get_tree": ["-c", "import vmprof; vmprof.read_profile('large.prof').get_tree()"],
    }
    rows = [("a million samples", *SIDES, "faster", "memory")]
    for job, arguments in jobs.items():
        us, them = (usage(python, *arguments, env=env) for python, env in SIDES.values())
        cells = (f"{used.seconds:.2f} s, {used.mebibytes:.0f} MiB" for used in (us, them))
        ratios = f"{them.seconds / us.seconds:.0f}x", f"{us.mebibytes / them.mebibytes:.0%}"
        rows.append((job, *cells, *ratios))
    print_table(rows)


def enable() -> None:
    def costs(side: str) -> Figures:
        python, env = SIDES[side]
        return json.loads(run(python, "-c", ENABLE, env=env).stdout)

    found = interleaved({side: lambda side=side: costs(side) for side in SIDES}, 9)
    rows = [("enable(fileno, 0.004), 0.5 s", *found["ours"], "all")]
    for side, figures in found.items():
        rate, *parts = figures.values()
        rows.append((side, f"{rate:.0f}", *(f"{1000 * s:.1f} ms" for s in (*parts, sum(parts)))))
    print_table(rows)


if __name__ == "__main__":
    run_parts(reading, enable)
