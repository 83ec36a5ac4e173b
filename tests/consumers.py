"""The real readers of our exports. Each gives {function: (own, total)} in nanoseconds."""

import json
import os
import re
import shutil
import subprocess
import tempfile
from collections import defaultdict
from pathlib import Path

import pytest

from harness import run, wait_until
from install_peers import CACHE

NODE_MODULES = CACHE / "node_modules"


def program(name):
    return shutil.which(name) or pytest.skip(f"{name} is not installed")


def npm_file(path):
    if not (NODE_MODULES / path).exists():
        pytest.skip(f"{NODE_MODULES / path} is not installed")
    return NODE_MODULES / path


def pprof(path, *flags):
    return run(program("go"), "tool", "pprof", *flags, path, timeout=600).stdout


def pprof_functions(path, *flags):
    table = pprof(path, "-top", "-unit=ns", "-nodefraction=0", *flags)
    rows = re.findall(r"^ *(\d+)(?:ns)? +\S+% +\S+% +(\d+)ns +\S+% +(.*)", table, re.M)
    return {name: (int(own), int(total)) for own, total, name in rows}


def callgrind_functions(path):
    def costs(inclusive):
        flags = ["--auto=no", "--threshold=100", f"--inclusive={inclusive}"]
        result = run(program("callgrind_annotate"), *flags, path)
        assert not result.stderr
        rows = re.findall(r"^ *([\d,]+) \(.*?%\)  .*?(?:\.py|\.so\]):(.*?) \[", result.stdout, re.M)
        return {name: int(cost.replace(",", "")) for cost, name in rows}

    own = costs("no")
    return {name: (own.get(name, 0), total) for name, total in costs("yes").items()}


def firefox_functions(path):
    """Through the Firefox Profiler's own loader and call tree."""
    command = npm_file(".bin/profiler-cli")
    with tempfile.TemporaryDirectory() as session:
        env = {"PROFILER_CLI_SESSION_DIR": session, "PROFILER_CLI_NO_SYMBOLICATE": "1"}
        # `load` would give the daemon only half a second to start.
        arguments = [command, "--daemon", Path(path).resolve(), "--session", "only"]
        daemon = subprocess.Popen(arguments, env=os.environ | env)
        try:
            wait_until(lambda: not run(command, "status", env=env, status=None).returncode)
            sums = defaultdict(lambda: (0, 0))
            for index in range(len(json.loads(Path(path).read_text())["threads"])):
                flags = ["--thread", f"t-{index}", "--limit", "9999", "--include-idle", "--json"]
                answer = json.loads(run(command, "thread", "functions", *flags, env=env).stdout)
                for row in answer["functions"]:
                    own, total = sums[row["nameWithLibrary"]]
                    own += round(row["selfSamples"] * 1e6)
                    sums[row["nameWithLibrary"]] = own, total + round(row["totalSamples"] * 1e6)
            return dict(sums)
        finally:
            daemon.terminate()
            daemon.wait()


def add_up(stacks):
    """From (names from root to leaf, nanoseconds)."""
    own, totals = defaultdict(int), defaultdict(int)
    for names, weight in stacks:
        own[names[-1]] += weight
        for name in set(names):
            totals[name] += weight
    return {name: (own[name], total) for name, total in totals.items()}
