"""Each folder of src/ includes only itself and the folders before it."""

import re

import pytest

from harness import ROOT

LAYERS = [
    *("base", "platform", "profile", "walk", "recorder", "symbols"),
    *("report", "formats", "collector", "cli", "bindings"),
]
SOURCES = ROOT / "src"
FOLDERS = sorted(path.name for path in SOURCES.iterdir() if path.is_dir())


def included_folders(source):
    return re.findall(r'^\s*#\s*include "(?:\.\./)*(\w+)/', source.read_text(), re.M)


@pytest.mark.parametrize("folder", FOLDERS)
def test_a_folder_includes_only_earlier_layers(folder):
    allowed = LAYERS[: LAYERS.index(folder) + 1]
    violations = {
        (str(source.relative_to(SOURCES)), other)
        for source in (SOURCES / folder).rglob("*.[ch]")
        for other in included_folders(source)
        if other not in allowed
    }
    assert not violations
