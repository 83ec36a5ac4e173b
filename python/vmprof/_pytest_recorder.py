"""pytest --vmprof."""

from __future__ import annotations

import os
import shlex
from collections.abc import Generator

import pytest

import vmprof
from vmprof import _command

LONGEST_LABEL = 500  # characters: the id of a test holds its parameters


def _join(path: str, period: float | None, heap: bool) -> None:
    """Appends to a recording that another process has begun, as under `vmprof record`."""
    from vmprof import _capture

    microseconds = (period or vmprof.DEFAULT_PERIOD) * 1e6
    flags = 0 if period else _capture.FALLING_RATE
    flags |= _capture.HEAP if heap else 0
    os.environ["VMPROF_RECORD"] = f"{microseconds:.0f}e-6 {flags} 0 0:0:0:0:0 {path}"
    _capture.join_run()
    del os.environ["VMPROF_RECORD"]


class Recorder:
    def __init__(self, config: pytest.Config) -> None:
        self.name: str = config.option.vmprof_output
        self.path = str(config.invocation_params.dir / self.name)
        self.period: float | None = config.option.vmprof_period
        self.heap: bool = config.option.vmprof_heap
        self.is_worker = hasattr(config, "workerinput")  # of pytest-xdist
        self.records = False
        self.failure: OSError | None = None
        if vmprof.IS_PYPY:
            raise pytest.UsageError("--vmprof needs CPython, since PyPy's sampler has no labels")
        if not self.name.endswith(".vmprof"):
            raise pytest.UsageError(
                "--vmprof-output must end in .vmprof; `vmprof convert` makes the other formats"
            )

    def join(self) -> None:
        _join(self.path, self.period, self.heap)

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionstart(self) -> None:
        if vmprof.is_enabled():  # under `vmprof record`, the labels are all that is missing
            return
        try:
            if self.is_worker:
                self.join()
            else:
                vmprof.record(self.path, self.period, heap=self.heap).__enter__()
        except (OSError, ValueError) as error:
            raise pytest.UsageError(f"--vmprof: {error}") from None
        self.records = True

    @pytest.hookimpl(hookwrapper=True)
    def pytest_runtest_protocol(self, item: pytest.Item) -> Generator[None, None, None]:
        with vmprof.labels(test=item.nodeid[:LONGEST_LABEL]):
            yield

    @pytest.hookimpl(trylast=True)
    def pytest_sessionfinish(self) -> None:
        try:
            if self.records:
                vmprof.disable()
        except OSError as error:
            self.failure = error

    def pytest_terminal_summary(self, terminalreporter: pytest.TerminalReporter) -> None:
        if not self.records or self.is_worker:
            return
        terminalreporter.section("vmprof")
        if self.failure:
            terminalreporter.line(str(self.failure))
        # A test lasts as long as its own thread takes, whatever that waits for.
        by_duration = ["--wall", "--idle", "--label", "test", "--group-by", "test"]
        view = "--peak" if self.heap else "--wall"
        shown = [view, "--group-by", "test"] if self.heap else by_duration
        terminalreporter.write(_command.output_of("report", *shown, self.path))
        terminalreporter.line(
            f"\nMore: vmprof view {view} --group-by test {shlex.quote(self.name)}"
        )
