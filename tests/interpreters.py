"""The CPythons that the package was not built for, and what a test expects of any CPython."""

import os
import re
import shutil
from pathlib import Path

import pytest

from harness import CPYTHONS, PROGRAMS

CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "vmprof-next"
EVERYTHING = PROGRAMS / "interpreters" / "everything.py"
# The first and the newest of each series, which scripts/cpython_layouts.py has installed.
RELEASES = {path.parent.parent.name: path for path in CACHE.glob("patch-releases/*/bin/python")}
# Debian's are static and stripped. pyenv's are in a shared library.
KINDS = {
    "debian": Path("/usr/bin/python3"),
    "debug": Path("/usr/bin/python3-dbg"),
    **{
        f"pyenv-{path.parent.parent.name}": path
        for path in Path.home().glob(".pyenv/versions/3.*/bin/python")
        if re.match(r"3\.(8|9|1\d)\.", path.parent.parent.name)
    },
}
OTHERS = {name: path for name, path in sorted((RELEASES | KINDS).items()) if path.exists()}
# One of each series: those that the package was built for, and those that are too old for it.
SERIES = {
    **CPYTHONS,
    **{
        f"cpython{name.rpartition('.')[0]}{'t' * name.endswith('t')}": path
        for name, path in sorted(RELEASES.items())
        if re.fullmatch(r"3\.[89]\.\d+|3\.13\.\d+t", name)
    },
}


def require(python, module):
    if python("-c", f"import {module}", status=None).returncode:
        pytest.skip(f"{module} has no wheel for {python.name}, or is not installed")


def at(function, comment):
    """The frame of everything.py that is on the line with this comment."""
    lines = EVERYTHING.read_text().splitlines()
    [line] = [n for n, text in enumerate(lines, 1) if re.search(rf"  # {comment}\b", text)]
    return f"{function} (everything.py:{line})"


def without_folders(frames):
    return [re.sub(r"\(.*/", "(", frame) for frame in frames]


def has(frames, *wanted):
    rest = iter(frames)
    return all(frame in rest for frame in wanted)


def posing_as(python, version):
    """A copy of a static interpreter that gives another sys.hexversion to those who read it."""
    own, home = python("-c", "import sys; print(sys.hexversion, sys.base_prefix)").stdout.split()
    copy = Path(shutil.copy(python.executable, "python")).resolve()
    old, new = (number.to_bytes(8, "little") for number in (int(own), version))
    program = copy.read_bytes()
    words = [m.start() for m in re.finditer(re.escape(old), program) if m.start() % 8 == 0]
    with copy.open("r+b") as file:
        for offset in words:
            file.seek(offset)
            file.write(new)
    return copy, {"PYTHONHOME": home}
