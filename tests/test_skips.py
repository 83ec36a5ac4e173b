"""The check by which CI notices a test that did not run."""

import sys
from pathlib import Path

import pytest

from harness import BUILD, ROOT, run


def check(status):
    return run(sys.executable, ROOT / "scripts" / "check-skips", "log", status=status).stdout


@pytest.mark.parametrize(("build", "status"), [("musl", 0), ("sanitized", 1)])
def test_a_reason_holds_only_in_the_builds_that_it_is_listed_for(build, status):
    Path("log").write_text(f"/src/build/{build}\tlines\tlibdw is not installed\n")
    assert ("libdw is not installed" in check(status)) == bool(status)


def test_every_way_to_skip_in_pytest_is_logged():
    Path("test_one.py").write_text("import pytest\npytest.importorskip('absent', reason='a whim')")
    Path("test_two.py").write_text(
        "import pytest\n"
        "def test_called(): pytest.skip('needs rustc')\n"
        "@pytest.mark.skip(reason='needs root')\n"
        "def test_marked(): pass\n"
    )
    env = {"VMPROF_SKIP_LOG": "log", "PYTHONPATH": str(ROOT / "tests"), "VMPROF_BUILD": str(BUILD)}
    run(sys.executable, "-m", "pytest", "-p", "conftest", "-n", 1, env=env)
    assert len(set(Path("log").read_text().splitlines())) == 3
    assert [line.split(": ")[-1] for line in check(1).splitlines()] == ["a whim", "needs rustc"]
