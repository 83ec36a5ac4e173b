"""fuzz.py BUILD [SECONDS [HARNESS...]]: runs libFuzzer on each harness of tests/fuzz, in turn.

BUILD is a build folder in which the target `fuzzers` is made. The seeds are those of the short
pass in tests/c. Each corpus is kept, so a later run goes on from it.
"""

import re
import shutil
import sys
from pathlib import Path

from harness import ROOT, run

programs = Path(sys.argv[1], "tests")
seconds = int(sys.argv[2]) if sys.argv[2:] else 120
names = sys.argv[3:] or sorted(path.stem for path in (ROOT / "tests" / "fuzz").glob("*.c"))

Path("seeds").mkdir(exist_ok=True)
for driver in ("test_classic", "test_fuzz_formats", "test_fuzz_native"):
    run(programs / driver, env={"VMPROF_FUZZ_SEEDS": "seeds", "VMPROF_FUZZ_ROUNDS": "200"})

failures = 0
for name in names:
    corpus = Path("corpus", name)
    corpus.mkdir(parents=True, exist_ok=True)
    for seed in Path("seeds").glob(f"{name}.*"):
        shutil.copy(seed, corpus)
    limits = [f"-max_total_time={seconds}", "-timeout=20", "-rss_limit_mb=2048"]
    options = [*limits, "-print_final_stats=1", f"-artifact_prefix={name}-"]
    result = run(programs / f"fuzz_{name}", *options, corpus, status=None, timeout=seconds + 300)
    print(name, *re.findall(r"executed_units: (\d+)", result.stderr), "executions", flush=True)
    if result.returncode:
        print(result.stderr[-6000:])
        failures += 1
sys.exit(failures)
