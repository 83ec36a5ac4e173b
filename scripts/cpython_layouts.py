"""Writes src/walk/cpython/layouts.inc from the headers of CPython's releases, or checks it.

write CACHE     measures every release that conda-forge has, for every target. Run it when a new
                release is out. It takes some minutes, and far more the first time.
check CACHE     measures the first and the newest release of each series, for this machine, and
                fails unless the table says the same. It leaves them installed for the tests.
"""

import argparse
import json
import os
import platform
import re
import shutil
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

SCRIPTS = Path(__file__).resolve().parent
TABLE = SCRIPTS.parent / "src/walk/cpython/layouts.inc"
OLDEST, NEWEST = 8, 15
# The table's name for each target, and the compiler's. macOS and FreeBSD are alike on both CPUs.
TARGETS = {
    "LINUX_X86_64": "x86_64-linux-gnu",
    "LINUX_ARM": "aarch64-linux-gnu",
    "MUSL_ARM": "aarch64-linux-musl",
    "MACOS": "aarch64-macos",
    "FREEBSD": "x86_64-freebsd.14.0",
    "WINDOWS": "x86_64-windows-gnu",
}
BASE = "LINUX_X86_64"

Layout = dict[str, int]


class Release(NamedTuple):
    minor: int
    free_threaded: bool
    patch: int

    def __str__(self) -> str:
        return f"3.{self.minor}.{self.patch}{'t' * self.free_threaded}"

    @property
    def series(self) -> tuple[int, bool]:
        return self.minor, self.free_threaded


def micromamba(*arguments: object) -> str:
    command = ["micromamba", *map(str, arguments), "--quiet", "-c", "conda-forge"]
    return subprocess.check_output(command, text=True)


def available() -> dict[Release, str]:
    """In order, each with the name of its latest package."""
    found = {}
    packages = json.loads(micromamba("search", "python", "--json"))["result"]["pkgs"]
    for package in sorted(packages, key=lambda package: package["build_number"]):
        version, build = re.fullmatch(r"3\.(\d+)\.(\d+)", package["version"]), package["build"]
        if version and OLDEST <= int(version[1]) <= NEWEST and not re.search("pypy|graal", build):
            release = Release(int(version[1]), build.endswith("t"), int(version[2]))
            found[release] = f"python={version[0]}={build}"
    return dict(sorted(found.items()))


def fetch_headers(folder: Path, package: str, *options: str) -> Path:
    """Keeps only the headers, since a hundred whole releases would take gigabytes."""
    if not folder.exists():
        with tempfile.TemporaryDirectory() as scratch:
            micromamba("create", "--yes", "--no-deps", "-p", f"{scratch}/python", package, *options)
            shutil.copytree(next(Path(scratch, "python/include").rglob("Python.h")).parent, folder)
    return folder


def measure(compiler: list[str], headers: Path, release: Release, *flags: str) -> Layout:
    flags += ("-DPy_GIL_DISABLED=1",) * release.free_threaded
    command = [*compiler, "-O2", "-w", "-S", "-I", str(headers), *flags]
    with tempfile.TemporaryDirectory() as scratch:
        output = Path(scratch, "layout.s")
        subprocess.run([*command, SCRIPTS / "cpython_layout.c", "-o", output], check=True)
        pairs = re.findall(r'"->(\S+) (-?\d+)"', output.read_text())
    return {name: int(value) for name, value in pairs}


def differences(old: Layout, new: Layout) -> Layout:
    names = sorted({*old, *new})
    return {name: new.get(name, 0) for name in names if old.get(name, 0) != new.get(name, 0)}


def lines_for(heading: str, changes: Layout) -> list[str]:
    lines = [heading]
    for name, value in changes.items():
        word = f" SET({name}, {value})"
        if len(lines[-1] + word) > 100:
            lines.append("   ")
        lines[-1] += word
    return lines


class Writer:
    def __init__(self, cache: Path) -> None:
        self.folder = cache / "python-headers"
        self.zig = subprocess.check_output([SCRIPTS / "install-zig", cache], text=True).strip()

    def windows_headers(self, minor: int) -> Path:
        folder = self.folder / f"3.{minor}-windows"
        # A new series may not have been built for Windows yet.
        return fetch_headers(folder, f"python<3.{minor + 1}.0a0 *_cp*", "--platform", "win-64")

    def measure(self, release: Release, headers: Path, target: str, debug: bool) -> Layout:
        flags = ["-DPy_DEBUG"] * debug
        if target == "WINDOWS":
            # Only this header differs from Linux's, whose guard is set to keep it out.
            settings = self.windows_headers(release.minor) / "pyconfig.h"
            flags += ["-DMS_WIN64", "-DPy_PYCONFIG_H", "-include", str(settings)]
        else:
            flags += ["-DPy_PYCONFIG_H", "-include", str(self.portable_settings(headers))]
        return measure([self.zig, "cc", "-target", TARGETS[target]], headers, release, *flags)

    def portable_settings(self, headers: Path) -> Path:
        """Linux's pyconfig.h, without what asks for headers that other systems lack or hide."""
        text = (headers / "pyconfig.h").read_text()
        lacking = r"HAVE_(CRYPT|ALLOCA|STROPTS)_H|_POSIX_C_SOURCE|_XOPEN_SOURCE\w*|Py_PYCONFIG_H"
        with tempfile.NamedTemporaryFile("w", dir=headers, delete=False) as file:
            file.write(
                re.sub(rf"#\s*define ({lacking})\b.*", "", text).replace("Py_PYCONFIG_H", "_")
            )
        return Path(file.name).replace(headers / "pyconfig-portable.h")

    def variants(self, release: Release, headers: Path, base: Layout) -> list[str]:
        """How the other targets and the debug builds differ. Those that agree share a line."""
        users: dict[tuple[tuple[str, int], ...], list[str]] = {}
        for target in TARGETS:
            plain, debug = (self.measure(release, headers, target, each) for each in (False, True))
            builds = {f"ANY({target})": plain}
            if plain != debug:
                builds = {f"PLAIN({target})": plain, f"DEBUG({target})": debug}
            for build, layout in builds.items():
                if changes := differences(base, layout):
                    users.setdefault(tuple(changes.items()), []).append(build)
        return [
            line
            for changes, builds in users.items()
            for line in lines_for(f"  ON({' | '.join(builds)})", dict(changes))
        ]

    def write(self) -> None:
        sources = {}
        for release, package in available().items():
            # Headers are the same with and without a GIL, but for the setting that measure() adds.
            if not release.free_threaded:
                sources[release] = fetch_headers(self.folder / str(release), package)
            if not release.free_threaded and release.minor >= 13:
                sources[release._replace(free_threaded=True)] = sources[release]
        for minor in range(OLDEST, NEWEST + 1):
            self.windows_headers(minor)
        releases = sorted(sources, key=lambda release: (release.free_threaded, release))
        with ThreadPoolExecutor(os.cpu_count()) as pool:
            layouts = list(pool.map(lambda r: self.measure(r, sources[r], BASE, False), releases))
            rows = [
                (release, layout)
                for i, (release, layout) in enumerate(zip(releases, layouts))
                if not i or (release.series, layout) != (releases[i - 1].series, layouts[i - 1])
            ]
            variants = list(pool.map(lambda r: self.variants(r[0], sources[r[0]], r[1]), rows))
        lines = ["/* Written by scripts/cpython_layouts.py. layout.c says how to read it. */"]
        before: Layout = {}
        for (release, layout), others in zip(rows, variants):
            heading = f"FROM({release.minor}, {release.patch}, {int(release.free_threaded)})"
            lines += lines_for(heading, differences(before, layout)) + others
            before = layout
        TABLE.write_text("\n".join(lines) + "\n")


def look_up(release: Release, target: str) -> Layout:
    """What the table gives for a build that is no debug build."""
    layout: Layout = {}
    found: Layout = {}
    for row in TABLE.read_text().split("FROM(")[1:]:
        minor, patch, free_threaded = map(int, row.partition(")")[0].split(","))
        base, *variants = row.split(" ON(")
        changes = [re.findall(r"SET\((\S+), (\S+)\)", part) for part in (base, *variants)]
        layout |= {name: int(value) for name, value in changes[0]}
        if (minor, free_threaded) == release.series and patch <= release.patch:
            found = dict(layout)
            for variant, pairs in zip(variants, changes[1:]):
                if re.search(rf"(ANY|PLAIN)\({target}\)", variant):
                    found |= {name: int(value) for name, value in pairs}
    return found


def install_first(folder: Path, candidates: list[Release], packages: dict[Release, str]) -> Release:
    """A mirror may list a package and lack one that it needs, and the next then takes its place."""
    for release in candidates:
        home = folder / str(release)
        try:
            if not (home / "bin/python").exists():
                # The tests use no module that needs a library of its own.
                micromamba("create", "--yes", "--no-deps", "-p", home, packages[release])
            return release
        except subprocess.CalledProcessError:
            print(f"Python {release} cannot be installed")
    sys.exit("No release of that series can be installed")


def check(cache: Path) -> int:
    if not shutil.which("micromamba"):
        print("micromamba is not installed, so the table of layouts is not checked")
        return 0
    target = "LINUX_ARM" if platform.machine() == "aarch64" else BASE
    folder = cache / "patch-releases"
    packages = available()
    all_series = [list(series) for _, series in groupby(packages, lambda release: release.series)]
    ends = [candidates for series in all_series for candidates in (series, series[::-1])]
    releases = sorted({install_first(folder, candidates, packages) for candidates in ends})
    for stale in {*folder.glob("*")} - {folder / str(release) for release in releases}:
        shutil.rmtree(stale)
    failures = 0
    for release in releases:
        home = folder / str(release)
        real = measure(["cc"], next(home.glob("include/python3*/Python.h")).parent, release)
        if wrong := differences(look_up(release, target), real):
            print(f"Python {release} has {wrong}: run `{sys.argv[0]} write {cache}`")
            failures += 1
    print(
        f"The table of layouts agrees with {len(releases) - failures} of {len(releases)} releases"
    )
    return 1 if failures else 0


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("action", choices=["write", "check"])
    parser.add_argument("cache", type=Path)
    arguments = parser.parse_args()
    if arguments.action == "check":
        sys.exit(check(arguments.cache))
    Writer(arguments.cache).write()
