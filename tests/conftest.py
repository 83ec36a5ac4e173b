import pytest

import wine
from harness import CPYTHONS, DEFAULT_PYTHON, WINDOWS, Python
from installed import Installed


def pytest_collection_modifyitems(items):
    for item in items if WINDOWS else ():
        if reason := wine.reason_to_skip(item.nodeid):
            item.add_marker(pytest.mark.skip(reason))


@pytest.fixture(params=sorted(CPYTHONS))
def each_python(request):
    """Every CPython that the package was built for."""
    return Python(CPYTHONS[request.param])


@pytest.fixture
def python():
    """One CPython, for behaviour that does not depend on the version."""
    return Python(DEFAULT_PYTHON)


@pytest.fixture(scope="session")
def installed(tmp_path_factory):
    return Installed(tmp_path_factory.mktemp("installed"))


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
