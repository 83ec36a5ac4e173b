"""Against the original vmprof: reading a large classic file, and the cost of enable(fileno).

    python bench/classic.py [SAMPLES]

tests/install_peers.py installs the original. Times are CPU time, the interpreter's start included.
"""

import json
import os
import random
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parent.parent / "tests"))

from classic_files import ClassicFile
from harness import DEFAULT_PYTHON, ENVIRONMENT, PYTHONS, VMPROF, Python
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
print(json.dumps([samples / (spun - enabled), stolen - noise, others, ends]))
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


def measure(command: list[str], env: dict[str, str]) -> tuple[float, float]:
    """CPU seconds and peak MiB."""
    process = subprocess.Popen(["timeout", "120", *command], env=env, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0, command
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


def compare_starts(python: str, folder: str) -> None:
    script, output = Path(folder, "empty.py"), f"{folder}/empty.prof"
    script.touch()
    commands = {
        "python": [python],
        "vmprof record": [str(VMPROF), "record", "--classic", "-o", output, "--", python],
        "python -m vmprof": [python, "-m", "vmprof", "-o", output],
    }
    # As in an installed package, the bytecode is cached.
    env = {**ENVIRONMENT, "PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": folder}
    rounds = [[measure([*c, str(script)], env)[0] for c in commands.values()] for _ in range(15)]
    print("\nan empty script, medians of 15")
    for name, seconds in zip(commands, zip(*rounds, strict=True), strict=True):
        print(f"{name:18}{1000 * statistics.median(seconds):6.1f} ms")


def main() -> None:
    original = peer("vmprof-newest") or sys.exit("run tests/install_peers.py first")
    ours = PYTHONS.get(Python(original).name, DEFAULT_PYTHON)
    sides = {"ours": (ours, ENVIRONMENT), "original": (str(original), dict(os.environ))}
    samples = int(sys.argv[1]) if sys.argv[1:] else 1_000_000

    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "large.prof")
        write_profile(path, samples)
        tree = f"import vmprof; vmprof.read_profile({str(path)!r}).get_tree()"
        jobs = {
            "vmprofshow tree": ["-m", "vmprof.show", str(path), "tree"],
            "get_tree": ["-c", tree],
        }
        print(f"{samples:,} samples, {path.stat().st_size >> 20} MiB")
        print(f"{'':16}{'ours':>20}{'original':>20}{'faster':>9}{'memory':>9}")
        for job, arguments in jobs.items():
            us, them = (measure([python, *arguments], env) for python, env in sides.values())
            cells = "".join(f"{seconds:9.2f} s{size:5.0f} MiB" for seconds, size in (us, them))
            print(f"{job:16}{cells}{them[0] / us[0]:8.0f}x{us[1] / them[1]:9.0%}")
        compare_starts(ours, folder)

    runs: dict[str, list[list[float]]] = {side: [] for side in sides}
    for _ in range(5):
        for side, (python, env) in sides.items():
            output = subprocess.check_output([python, "-c", ENABLE], env=env, timeout=60)
            runs[side].append(json.loads(output))
    print("\nenable(fileno, 0.004) for 0.5 s, 30 frames deep; ms, medians of 5")
    print(f"{'':16}{'Hz':>6}{'samples':>9}{'other threads':>15}{'start, stop':>13}{'all':>7}")
    for side, rows in runs.items():
        rate, *costs = map(statistics.median, zip(*rows, strict=True))
        inside, others, ends = (1000 * cost for cost in costs)
        print(
            f"{side:16}{rate:6.0f}{inside:9.1f}{others:15.1f}{ends:13.1f}{1000 * sum(costs):7.1f}"
        )


if __name__ == "__main__":
    main()
