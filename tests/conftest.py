import os

import pytest

import skips
import wine
from harness import BUILD, CONDITION, CPYTHONS, DEFAULT_PYTHON, POSIX, QEMU, WINDOWS, Python
from installed import Installed
from targets import Target

# It compiles everything four times, so it runs only when it is named.
collect_ignore = ["test_packaging.py"]
LEFT_OUT = wine.SKIPS if WINDOWS else skips.QEMU if QEMU else skips.POSIX if POSIX else {}


def pytest_collection_modifyitems(items):
    for item in items:
        if reason := skips.reason_to_skip(item.nodeid, LEFT_OUT):
            item.add_marker(pytest.mark.skip(reason))


def pytest_terminal_summary(terminalreporter):
    """Logs for scripts/check-skips every skipped test that the port does not leave out by name."""
    with open(os.environ.get("VMPROF_SKIP_LOG", os.devnull), "a") as log:
        for report in terminalreporter.stats.get("skipped", []):
            if not skips.reason_to_skip(report.nodeid, LEFT_OUT):
                reason = report.longrepr[2].removeprefix("Skipped: ")
                print(BUILD, report.nodeid, reason.partition("\n")[0], sep="\t", file=log)


@pytest.fixture(params=sorted(CPYTHONS))
def each_python(request):
    """Every CPython that the package was built for."""
    return Python(CPYTHONS[request.param])


@pytest.fixture(params=sorted(CPYTHONS) if CONDITION else None)
def python(request):
    """One CPython, for behaviour that does not depend on the version."""
    return Python(CPYTHONS[request.param] if CONDITION else DEFAULT_PYTHON)


@pytest.fixture(scope="session")
def installed(tmp_path_factory):
    return Installed(tmp_path_factory.mktemp("installed"))


@pytest.fixture
def start_target():
    """Starts programs to attach to, and kills what is left of them."""
    started = []

    def start(*command, **options):
        started.append(Target(*command, **options))
        return started[-1]

    yield start
    for target in started:
        target.kill()


@pytest.fixture(scope="module")
def browser():
    from browser import chromium  # Only the viewer's tests need Playwright.

    with chromium() as launched:
        yield launched


@pytest.fixture
def tab(browser):
    """Fails the test if its page has an error, runs foreign script or asks for anything."""
    faults = []
    with browser.new_page(viewport={"width": 1200, "height": 900}, offline=True) as page:
        page.on("pageerror", lambda error: faults.append(error))
        page.on("console", lambda said: said.type == "error" and faults.append(said.text))
        page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
        page.on("request", lambda sent: sent.is_navigation_request() or faults.append(sent.url))
        yield page
    assert not faults


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
