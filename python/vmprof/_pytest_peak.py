"""@pytest.mark.vmprof_peak: fails a test that holds more memory than it says."""

from __future__ import annotations

import json
import os
import re
import tempfile
from collections.abc import Generator, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import pytest

import vmprof
from vmprof import _command

UNITS = {"b": 1} | {
    prefix + ending: base**power
    for power, prefix in enumerate("kmgt", 1)
    for ending, base in (("b", 1000), ("ib", 1024))
}
# These frames are pytest's, and lie under every test.
PLUMBING = r"[/\\](_?pytest|pluggy)[/\\]|^<frozen runpy>"


def _bytes_in(limit: object) -> float:
    size = re.fullmatch(r"(\d+(?:\.\d+)?) *([a-z]*)", str(limit).lower())
    if not size or (size[2] or "b") not in UNITS:
        raise ValueError(f"it takes a size such as '100 MiB', not {limit!r}")
    return float(size[1]) * UNITS[size[2] or "b"]


@contextmanager
def _in_place_of_the_runs_recording(config: pytest.Config, path: Path) -> Iterator[None]:
    """A process makes one recording at a time. The run's gets the test's appended, and goes on."""
    from vmprof import _capture

    recorder = config.pluginmanager.get_plugin("vmprof-recorder")
    is_ours = recorder and recorder.records
    if not is_ours and "VMPROF_RECORD" not in os.environ:
        raise ValueError("it cannot measure inside vmprof.record()")
    output = vmprof.get_profile_path()
    vmprof.disable()
    try:
        yield
    finally:
        if output and path.exists():
            with open(output, "ab", buffering=0) as file:
                file.write(path.read_bytes())
        if recorder and is_ours:
            recorder.join()
        else:
            _capture.join_run()


def _judge(path: Path, limit: object) -> str | None:
    """Says why the test fails. A peak that is over by less than its margin may be chance."""
    shown = ["report", "--peak", "--hide", PLUMBING, str(path)]
    output = _command.output_of(*shown, "--json", "--limit", "1")
    if not output.startswith("{"):
        return output
    peak = json.loads(output)["heap"]["peak"]
    if peak["bytes"] - peak["margin_bytes"] <= _bytes_in(limit):
        return None
    return (
        f"the test held {peak['bytes'] / 2**20:.1f} MiB at its peak, over its limit of {limit}\n\n"
        + _command.output_of(*shown)
    )


class PeakLimit:
    @pytest.hookimpl(hookwrapper=True, trylast=True)
    def pytest_runtest_call(self, item: pytest.Item) -> Generator[None, Any, None]:
        mark = item.get_closest_marker("vmprof_peak")
        if not mark:
            yield
            return
        limit = mark.args[0] if mark.args else mark.kwargs.get("limit")
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "test.vmprof")
            with ExitStack() as stack:
                try:
                    _bytes_in(limit)
                    if vmprof.is_enabled():
                        stack.enter_context(_in_place_of_the_runs_recording(item.config, path))
                    stack.enter_context(vmprof.record(path, heap=True))
                    failure = None
                except (OSError, ValueError) as error:
                    failure = f"vmprof_peak: {error}"
                outcome = yield
            if not outcome.excinfo and (failure := failure or _judge(path, limit)):
                outcome.force_exception(pytest.fail.Exception(failure, pytrace=False))
