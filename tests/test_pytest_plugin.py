"""pytest --vmprof. The tests' own pytest runs it, on an interpreter that vmprof was built for."""

import os
import re
from pathlib import Path

import pytest

from chance import about
from harness import ENVIRONMENT, ROOT, WINDOWS, report, write_script
from targets import needs_linux

pytestmark = pytest.mark.skipif(WINDOWS, reason="its Python cannot use the tests' own pytest")

PLUGIN = re.search(r'pytest11\]\nvmprof = "(.*)"', (ROOT / "pyproject.toml").read_text())[1]
SUITE = """
    import sys, pytest
    from work import spin
    @pytest.fixture
    def slow_setup(): spin(0.1)
    def test_slow(slow_setup): spin(0.2)
    @pytest.mark.parametrize("text", ["x" * 5000])
    def test_quick(text): spin(0.1)
    def test_failing(): assert "vmprof._capture" not in sys.modules
"""


@pytest.fixture
def run_pytest(python):
    write_script(SUITE, "test_app.py")
    path = os.pathsep.join([ENVIRONMENT["PYTHONPATH"], str(Path(pytest.__file__).parent.parent)])
    env = {"PYTHONPATH": path, "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}

    def run_pytest(*flags, status=1, launch=python):
        return launch("-m", "pytest", "-p", PLUGIN, *flags, env=env, status=status)

    return run_pytest


def check_labels(profile):
    summary = report(profile)
    seconds = {label["name"][:28]: label["seconds"] for label in summary["labels"]}
    assert summary["complete"]
    assert seconds["test=test_app.py::test_slow"] == about(0.3)
    assert seconds["test=test_app.py::test_quick"] == about(0.1)


@pytest.mark.parametrize("flags", [[], ["-p", "xdist.plugin", "-n", "2"]], ids=["alone", "xdist"])
def test_each_test_is_a_label(run_pytest, flags):
    output = run_pytest("--vmprof", *flags).stdout
    assert "1 failed, 2 passed" in output
    assert "test_app.py::test_slow" in output.partition("= vmprof =")[2]
    check_labels("profile.vmprof")


def test_tests_are_ranked_by_how_long_they_last(run_pytest):
    suite = """
        import asyncio, queue, time, pytest
        from work import spin
        def test_computes(): spin(0.02)
        def test_sleeps(): time.sleep(0.5)
        def test_awaits(): asyncio.run(asyncio.sleep(0.5))
        def test_waits(): pytest.raises(queue.Empty, queue.Queue().get, timeout=0.5)
    """
    write_script(suite, "test_app.py")
    table = run_pytest("--vmprof", status=0).stdout.partition("\nGroups")[2]
    assert set(re.findall(r"::test_(\w+)", table)[:3]) == {"sleeps", "awaits", "waits"}


def test_under_record_it_only_labels(run_pytest, python):
    run_pytest("--vmprof", launch=python.record)
    check_labels("out.vmprof")
    assert not Path("profile.vmprof").exists()


def test_unused_it_loads_no_profiler(run_pytest):
    assert "vmprof" not in run_pytest("-q", "-k", "failing", status=0).stdout
    assert not Path("profile.vmprof").exists()


@pytest.mark.parametrize(
    ("flag", "complaint"),
    [("output=a.html", "must end in .vmprof"), ("output=no/a.vmprof", "a.vmprof: No such file")],
)
def test_a_bad_option_is_a_usage_error(run_pytest, flag, complaint):
    assert complaint in run_pytest("--vmprof", f"--vmprof-{flag}", status=4).stderr


LIMITED = """
    import pytest
    @pytest.fixture
    def table(): return bytearray(80 << 20)
    def hoard(): return len(bytearray(40 << 20))
    @pytest.mark.vmprof_peak("30 MB")
    def test_over(): hoard()
    @pytest.mark.vmprof_peak("60 MiB")
    def test_under(table): hoard(), hoard()
    @pytest.mark.vmprof_peak("much")
    def test_vague(): pass
    def test_unmarked(): assert bytearray(200 << 20)
"""


@needs_linux
@pytest.mark.parametrize("how", ["alone", "--vmprof-heap", "under record"])
def test_a_mark_limits_the_peak(run_pytest, python, how):
    write_script(LIMITED, "test_app.py")
    launch = python.record if how == "under record" else python
    flags = [how] if how.startswith("--") else []
    output = run_pytest("--strict-markers", *flags, launch=launch).stdout
    assert "2 failed, 2 passed" in output
    assert "over its limit of 30 MB" in output and "came from hoard" in " ".join(output.split())
    assert "takes a size such as '100 MiB', not 'much'" in output
    if flags:
        assert re.search(r"\nGroups.*\n.*\n.*20\d MiB.*test_unmarked", output)
    if how != "alone":
        summary = report("profile.vmprof" if flags else "out.vmprof", "--allocated")
        assert summary["complete"] and "hoard" in [line["name"] for line in summary["own_lines"]]
