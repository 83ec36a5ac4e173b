"""How often `vmprof diff` cries wolf, and how often it names a planted regression first.

    python bench/diff.py [--pairs 20] [--seconds 5] [--keep FOLDER]

The defaults are the full size, and take seven minutes. Recordings in --keep are used again.
"""

import argparse
import json
import tempfile
from pathlib import Path

from measuring import show

from harness import DEFAULT_PYTHON, Python, run, vmprof

# Requests that pass through five kinds of work, each about a fifth of the time.
PROGRAM = """
import json, sys, time, zlib

def parse(count):
    for i in range(count * 95):
        text[i % 100 : i % 100 + 12].partition("=")

def score(count):
    total = 0
    for i in range(count * 260):
        total += i * i % 7

def index(count):
    table = {}
    for i in range(count * 190):
        table[i % 5000] = (i, table)

def encode(count):
    for _ in range(count):
        json.dumps(rows)

def pack(count):
    for _ in range(count // 2):
        zlib.compress(blob)

text = "key=value&" * 20
rows = [{"id": i, "name": "x" * i} for i in range(22)]
blob = json.dumps(rows * 3).encode()
requests, effort = map(int, sys.argv[1:])
start = time.process_time()
for _ in range(requests):
    parse(400)
    score(effort)
    index(400)
    encode(400)
    pack(400)
print(time.process_time() - start)
"""
# What `score` does in each kind of run, where it usually does 400.
EFFORTS = {"before": 400, "same": 400, "function": 440, "program": 600}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pairs", type=int, default=20)
    parser.add_argument("--seconds", type=float, default=5)
    parser.add_argument("--keep", type=Path)
    settings = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        folder = settings.keep or Path(temporary)
        folder.mkdir(exist_ok=True)
        script = folder / "app.py"
        script.write_text(PROGRAM)
        requests = round(settings.seconds * 20 / float(run(DEFAULT_PYTHON, script, 20, 400).stdout))
        results: dict[str, list[dict]] = {kind: [] for kind in EFFORTS}
        for pair in range(settings.pairs):
            paths = {kind: folder / f"{kind}{pair}.vmprof" for kind in EFFORTS}
            if not all(path.exists() for path in paths.values()):
                for kind, path in paths.items():
                    Python(DEFAULT_PYTHON).record(script, requests, EFFORTS[kind], output=path)
            for kind, path in paths.items():
                answer = vmprof("diff", "--json", paths["before"], path).stdout
                results[kind].append(json.loads(answer))

    def verdicts(row: dict) -> set[str]:
        return {row["self"]["verdict"], row["total"]["verdict"]} - {"noise"}

    alarms = sum(
        result["whole"]["verdict"] != "noise" or bool(verdicts(result["functions"][0]))
        for result in results["same"]
    )
    drifts = sorted(100 * (result["drift"] - 1) for result in results["same"])
    print(f"{settings.pairs} pairs, {settings.seconds:g} s a side")
    print(f"unchanged runs differed by {drifts[0]:+.0f}% to {drifts[-1]:+.0f}%")
    show("false alarms", str(alarms), "1 in 20", alarms <= settings.pairs / 20)
    for kind, title in [("program", "the program 10%"), ("function", "a fifth of it 10%")]:
        firsts = [result["functions"][0] for result in results[kind]]
        named = [row for row in firsts if row["name"] == "score"]
        sure = sum("slower" in verdicts(row) for row in named)
        show(f"{title} slower: listed first; beyond noise", f"{len(named)}; {sure}")


if __name__ == "__main__":
    main()
