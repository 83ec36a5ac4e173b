"""Installs the original vmprof and its clients, each in an environment of its own.

Tests and benchmarks that need one find it with `peer()`, and are skipped where it is absent.
Building the original needs libunwind-dev and libdw-dev.
"""

import os
import subprocess
import sys
from pathlib import Path

CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "vmprof-next"
FOLDER = CACHE / "peers"
BASE_PYTHON = "/usr/bin/python3"

# The arguments of each `pip install`. Clients come without the vmprof that they ask for.
PEERS = {
    "vmprof-0.4": [["vmprof==0.4.18.1"]],
    "vmprof-newest": [["vmprof"]],
    "vmprof-clients": [
        ["--no-deps", "vmprof-firefox-converter", "vmprof-flamegraph"],
        ["flask", "flask-cors"],
    ],
}


def peer(name):
    """The interpreter of a peer's environment, or None if it is not installed."""
    return FOLDER / name / "bin" / "python" if (FOLDER / name / "installed").exists() else None


def install(name, steps, python=BASE_PYTHON):
    if peer(name):
        return
    folder = FOLDER / name
    subprocess.run([python, "-m", "venv", "--clear", folder], check=True)
    for arguments in steps:
        subprocess.run([folder / "bin" / "pip", "install", "--quiet", *arguments], check=True)
    (folder / "installed").touch()


if __name__ == "__main__":
    for wanted in sys.argv[1:] or PEERS:
        install(wanted, PEERS[wanted])
