"""What pytest loads in every run. The rest is loaded only under --vmprof, or for our mark."""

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
        "--vmprof-heap", action="store_true", help="like --vmprof, and sample allocations too"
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
    config.addinivalue_line(
        "markers", "vmprof_peak(limit): fail if the test holds more memory, such as '100 MiB'"
    )
    if config.option.vmprof or config.option.vmprof_heap:
        from vmprof._pytest_recorder import Recorder

        config.pluginmanager.register(Recorder(config), "vmprof-recorder")


def pytest_collection_finish(session: pytest.Session) -> None:
    if any(item.get_closest_marker("vmprof_peak") for item in session.items):
        from vmprof._pytest_peak import PeakLimit

        session.config.pluginmanager.register(PeakLimit())
