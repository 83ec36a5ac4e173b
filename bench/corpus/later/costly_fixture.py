r"""Planted: under pytest, a fixture copies a large catalogue for each test.

Run: pytest -q -p no:cacheprovider {job}
First: deepcopy
Never: _pytest|pluggy
"""

import copy

import pytest

CATALOGUE = [{"id": i, "tags": ["a", "b"]} for i in range(5000)]


@pytest.fixture
def catalogue() -> list[dict]:
    return copy.deepcopy(CATALOGUE)


@pytest.mark.parametrize("number", range(80))
def test_lookup(catalogue: list[dict], number: int) -> None:
    assert catalogue[number]["id"] == number
