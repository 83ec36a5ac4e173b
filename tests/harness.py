"""Runs the built product in real processes, as a user would."""

import functools
import json
import os
import re
import subprocess
import textwrap
import time
from pathlib import Path

import wine

ROOT = Path(__file__).resolve().parent.parent
SHARED = ROOT.parent / "shared"
PROGRAMS = ROOT / "tests" / "programs"
BUILD = Path(os.environ.get("VMPROF_BUILD", ROOT / "build" / "release")).resolve()
FIXTURES = BUILD / "tests"
VMPROF = BUILD / "python" / "vmprof" / "vmprof"
# "1kHz", "fastest", "container" or "heap": `make stress` runs tests under each, on every Python.
CONDITION = os.environ.get("VMPROF_CONDITION")
ENVIRONMENT = {
    **os.environ,
    "PYTHONPATH": os.pathsep.join(map(str, [BUILD / "python", PROGRAMS])),
    "FIXTURES": str(FIXTURES),
}


def run(*command, status=0, timeout=120, env=None, **options):
    """Runs a command to its end and checks its exit status, unless that is None."""
    result = subprocess.run(
        [str(word) for word in command],
        capture_output=True,
        encoding="utf-8",
        errors="surrogateescape",
        timeout=timeout,
        env={**ENVIRONMENT, **(env or {})},
        **options,
    )
    assert status in (None, result.returncode), (result.returncode, result.stdout, result.stderr)
    return result


def vmprof(*arguments, **options):
    return run(VMPROF, *arguments, **options)


def forbidding(calls):
    """The words that come before a command, to deny it these system calls."""
    return [FIXTURES / "forbid", calls] if calls else []


def report(profile, *flags):
    return json.loads(vmprof("report", "--json", *flags, profile).stdout)


def folded(profile, *flags):
    """Each stack of a profile as (frames from root to leaf, seconds)."""
    output = Path(f"{profile}.folded")
    vmprof("convert", *flags, profile, "-o", output)
    lines = (line.rsplit(" ", 1) for line in output.read_text().splitlines())
    return [(stack.split(";"), int(microseconds) / 1e6) for stack, microseconds in lines]


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def write_script(source, name="app.py"):
    Path(name).write_text(textwrap.dedent(source))
    return name


@functools.cache
def _identify(executable):
    flags = "getattr(sys, 'abiflags', '')"
    probe = f"import sys; print(sys.implementation.name, *sys.version_info[:2], {flags})"
    name, major, minor, *flags = run(executable, "-c", probe).stdout.split()
    return f"{name}{major}.{minor}{''.join(flags)}", (int(major), int(minor))


class Python:
    def __init__(self, executable):
        self.executable = executable
        self.name, self.version = _identify(executable)

    def __call__(self, *arguments, **options):
        return run(self.executable, *arguments, **options)

    def make_environment(self, folder):
        """Makes a virtual environment without pip, and gives its interpreter."""
        if not WINDOWS:
            self("-m", "venv", "--without-pip", folder)
            return Path(folder, "bin", "python")
        # Wine 8 declares CopyFile2, but aborts in it.
        self("-c", f"import _winapi, venv; del _winapi.CopyFile2; venv.create({folder!r})")
        return wine.launcher(Path(folder, "Scripts", "python.exe").resolve(), WINE)

    def recorder(self, *flags, output="out.vmprof"):
        """The words that come before a command, to record it."""
        condition = {"fastest": ["-p", "1e-6"], "heap": ["--heap"]}.get(CONDITION, [])
        return [VMPROF, "record", "-o", output, *condition, *flags, "--"]

    def record(self, *arguments, flags=(), output="out.vmprof", **options):
        return run(*self.recorder(*flags, output=output), self.executable, *arguments, **options)


def _setting(name):
    return re.search(rf"^{name}:\w+=(.*)", (BUILD / "CMakeCache.txt").read_text(), re.M)[1]


_BUILT_FOR = _setting("VMPROF_PYTHONS").split(";")
WINDOWS = _BUILT_FOR[0].endswith(".exe")
QEMU = "QEMU_LD_PREFIX" in os.environ
# Tasks are counted as often as the cost allows, so emulated programs must run longer.
SLOWNESS = 8 if QEMU or WINDOWS else 1
POSIX = not WINDOWS and _setting("VMPROF_POSIX") == "ON"
WINE = _setting("CMAKE_CROSSCOMPILING_EMULATOR") if WINDOWS else None
if WINDOWS:
    for _program in [f"{VMPROF}.exe", *FIXTURES.glob("*.exe")]:
        wine.launcher(_program, WINE)
    _BUILT_FOR = [str(wine.launcher(path, WINE)) for path in _BUILT_FOR]
PYTHONS = {Python(path).name: path for path in _BUILT_FOR}
CPYTHONS = {name: path for name, path in PYTHONS.items() if name.startswith("cpython")}
DEFAULT_PYTHON = next(iter(CPYTHONS.values()))
