"""Each way of installing gives a package that works outside the checkout: `make test-packaging`."""

import json
import os
import shutil
import sys
from pathlib import Path

import pytest

from harness import DEFAULT_PYTHON, ROOT, run, write_script

TOOLS = Path(sys.executable).parent
CACHE = TOOLS.parent.parent
GLIBC = CACHE / "glibc-2.17" / "x86_64-conda-linux-gnu" / "sysroot" / "lib64"
CLEAN = {"PYTHONPATH": "", "PIP_NO_CACHE_DIR": "1"}
PROGRAM = """
    import time
    def busy():
        while time.process_time() < 0.4: sum(range(1000))
    busy()
"""


def use(*command):
    return run(*command, env=CLEAN, timeout=900).stdout


def install(source):
    use(DEFAULT_PYTHON, "-m", "venv", "--without-pip", "env")
    use(DEFAULT_PYTHON, "-m", "pip", "--python", "env", "install", source)
    return Path("env/bin").absolute()


def seconds_of_busy(commands, profile):
    functions = json.loads(use(commands / "vmprof", "report", "--json", profile))["functions"]
    return sum(f["total_seconds"] for f in functions if f["name"] == "busy")


def check(commands):
    python, script = commands / "python", write_script(PROGRAM)
    package = use(python, "-c", "import _vmprof, jitlog, vmprof; print(vmprof.__path__[0])").strip()
    assert Path(package).is_relative_to(commands.parent)
    assert {"py.typed", "libvmprof-lua.so", "_boot"} <= set(os.listdir(package))
    assert (commands.parent / "share" / "man" / "man1" / "vmprof.1").exists()
    assert "busy" in use(python, "-m", "vmprof", script)
    use(python, "-m", "vmprof", "-o", "classic.prof", script)
    assert "busy" in use(commands / "vmprofshow", "classic.prof", "tree")
    use(commands / "vmprof", "record", "--", python, script)
    assert seconds_of_busy(commands, "profile.vmprof") > 0.1
    use(commands / "vmprof", "convert", "profile.vmprof", "-o", "page.html")
    assert "<script" in Path("page.html").read_text()


def make_sdist():
    use(sys.executable, "-m", "build", "--sdist", "--outdir", "dist", ROOT)
    [sdist] = Path("dist").iterdir()
    assert sdist.stat().st_size < 5 << 20
    return sdist


def test_from_the_checkout():
    check(install(ROOT))


def test_from_an_sdist():
    check(install(make_sdist()))


@pytest.mark.skipif(not (ROOT / ".git").exists(), reason="the checkout is no git repository")
def test_from_a_git_address():
    check(install(f"git+{ROOT.as_uri()}"))


@pytest.mark.skipif(not shutil.which("micromamba"), reason="needs micromamba, to fetch glibc 2.17")
def test_from_a_manylinux_wheel_of_the_sdist_which_runs_on_the_glibc_that_it_claims():
    builder, folder = ROOT / "scripts" / "build-linux-wheel", Path("dist").absolute()
    use(builder, CACHE, DEFAULT_PYTHON, folder, make_sdist().absolute())
    [wheel] = Path("dist").glob("*manylinux_2_17_x86_64*.whl")
    commands = install(wheel)
    check(commands)
    program = "import os, vmprof; print(os.confstr('CS_GNU_LIBC_VERSION'))\n"
    program += "with vmprof.record('old.vmprof'): exec(open('app.py').read())"
    libraries = f"{GLIBC}:{Path(DEFAULT_PYTHON).parent.parent / 'lib'}"
    loader = GLIBC / "ld-2.17.so"
    output = use(loader, "--library-path", libraries, commands / "python", "-c", program)
    assert output == "glibc 2.17\n"
    # Run as a command, that loader cannot start a position-independent program.
    paths = ["--set-interpreter", loader, "--force-rpath", "--set-rpath", GLIBC]
    use(TOOLS / "patchelf", *paths, commands / "vmprof")
    assert seconds_of_busy(commands, "old.vmprof") > 0.1


@pytest.mark.parametrize(
    ("platform", "kinds"),
    [
        ("linux", ["manylinux_x86_64", "musllinux_x86_64"]),
        ("macos", ["macosx_x86_64", "macosx_arm64"]),
        ("windows", ["win_amd64"]),
    ],
)
def test_cibuildwheel_is_set_to_build_every_version(platform, kinds):
    versions = [f"cp3{minor}" for minor in range(10, 16)] + ["cp314t", "cp315t"]
    listed = use(TOOLS / "cibuildwheel", "--print-build-identifiers", "--platform", platform, ROOT)
    assert set(listed.split()) == {f"{version}-{kind}" for version in versions for kind in kinds}
