"""What pytest loads in every run. The rest is loaded only under --vmprof."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    import pytest


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("vmprof")
    group.addoption(
        "--vmprof", action="store_true", help="profile the run, with each test as a label"
    )
    group.addoption(
        "--vmprof-output",
        metavar="FILE",
        default="profile.vmprof",
        help="where to record (default: %(default)s)",
    )
    group.addoption(
        "--vmprof-period",
        metavar="SECONDS",
        type=float,
        help="CPU time between a thread's samples (default: 0.00099, rising in a long run)",
    )


def pytest_configure(config: pytest.Config) -> None:
    if config.option.vmprof:
        from vmprof._pytest_recorder import Recorder

        config.pluginmanager.register(Recorder(config), "vmprof-recorder")
