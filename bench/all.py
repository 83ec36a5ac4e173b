"""Runs the benchmarks, one at a time. Usage: all.py [SUBJECT...]"""

import subprocess
import sys
from pathlib import Path

USUAL = ["twins", "cost", "crowds", "native", "compiled", "vm", "services", "servers"]
USUAL += ["accuracy", "heap", "classic", "analysis", "viewer"]
# `diff` takes seven minutes and `findings` installs PyTorch, so they run only when named.

if __name__ == "__main__":
    for subject in sys.argv[1:] or USUAL:
        print(f"\n== {subject}", flush=True)
        subprocess.run([sys.executable, Path(__file__).with_name(f"{subject}.py")], check=True)
