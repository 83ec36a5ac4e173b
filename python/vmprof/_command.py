"""The `vmprof` program that came with this package."""

from __future__ import annotations

import os

PATH = os.path.join(os.path.dirname(__file__), "vmprof.exe" if os.name == "nt" else "vmprof")


def output_of(*arguments: str, columns: int = 100) -> str:
    """What it prints, complaints included."""
    import subprocess

    return subprocess.run(
        [PATH, *arguments],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        encoding="utf-8",
        errors="replace",
        env={**os.environ, "COLUMNS": str(columns)},
    ).stdout
