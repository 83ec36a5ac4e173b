"""Runs clang-tidy on every C file that the given build folders compile."""

import argparse
import json
import os
import re
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path


def commands_to_check(builds: list[str]) -> list[dict[str, str]]:
    """One command a file, but the oldest and the newest for a file built for several Pythons."""
    by_file: dict[str, list[dict[str, str]]] = {}
    for build in builds:
        for entry in json.loads(Path(build, "compile_commands.json").read_text()):
            if entry["file"].endswith((".c", ".cpp")) and not entry["file"].startswith(
                entry["directory"]
            ):
                by_file.setdefault(entry["file"], []).append(entry)
    chosen = []
    for file, entries in by_file.items():
        entries.sort(key=lambda entry: entry["command"].partition("/include/python")[2])
        chosen += [entries[0], entries[-1]] if "/bindings/python/capture/" in file else entries[-1:]
    return chosen


def main(clang_tidy: str, builds: list[str], only: str) -> int:
    commands = [entry for entry in commands_to_check(builds) if re.search(only, entry["file"])]
    files = sorted({entry["file"] for entry in commands})
    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor(os.cpu_count()) as pool:
        Path(folder, "compile_commands.json").write_text(json.dumps(commands))

        def check(file: str) -> bool:
            command = [clang_tidy, "--quiet", "-p", folder, file]
            result = subprocess.run(command, capture_output=True, text=True)
            if result.returncode:
                print(result.stdout or result.stderr, flush=True)
            return result.returncode == 0

        failures = list(pool.map(check, files)).count(False)
    print(f"clang-tidy: {len(files)} files, {failures} with findings")
    return 1 if failures else 0


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clang_tidy")
    parser.add_argument("builds", nargs="+")
    parser.add_argument("--only", default="", help="a pattern that the file's path must hold")
    sys.exit(main(**vars(parser.parse_args())))
