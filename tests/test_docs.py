"""The guide does what it says, links lead somewhere, and commands have the options shown."""

import functools
import os
import re
import socket
import sys
from pathlib import Path

import pytest

from harness import POSIX, QEMU, ROOT, VMPROF, WINDOWS, run, vmprof

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
GUIDE = sorted(set((ROOT / "docs/guide").glob("*.md")) - {ROOT / "docs/guide/README.md"})


def name_of(page):
    return str(page.relative_to(ROOT))


def blocks(text):
    return re.findall(r"^```(\w*)\n(.*?)^```", text, re.M | re.S)


def without_figures(text):
    return re.sub(r"\d[\d.,]*( (m?s|[KMG]iB)\b)?", "N", " ".join(text.split()))


def check_output(shown, output):
    """Figures and the order of rows vary, so this compares the opening and the places named."""
    opening = re.split(r"\)|[:,]\s", shown)[0]
    assert without_figures(opening) in without_figures(output), output
    for place in re.findall(r"\w+\.py:\d+", shown):
        assert place in output, output


@pytest.mark.skipif(bool(WINDOWS or POSIX or QEMU), reason="the guide is for Linux itself")
@pytest.mark.parametrize("page", GUIDE, ids=lambda page: page.stem)
def test_guide(python, page):
    """A page's `sh` blocks are run, and each `text` block is output of the one before it."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        text = page.read_text().replace("8000", str(free.getsockname()[1]))
    # The pause is for a machine that is not busy.
    patient = "for _ in $(seq 300); do vmprof dump $! | grep -q Deadlock && break; sleep 0.1; done"
    text = text.replace("\nsleep 1\n", f"\n{patient}\n")
    # Flask is installed beside pytest.
    folders = [VMPROF.parent, Path(python.executable).parent, Path(sys.executable).parent]
    path = os.pathsep.join([*map(str, folders), os.environ["PATH"]])
    env = {"PATH": path, "no_proxy": "127.0.0.1", "BROWSER": "true", "TMPDIR": os.getcwd()}
    for language, content in blocks("".join(each.read_text() for each in GUIDE)):
        if language == "python" and content.startswith("# "):
            Path(content.split()[1]).write_text(content)
    assert {"sh", "text"} <= {language for language, _ in blocks(text)}
    for language, content in blocks(text):
        if language == "sh":
            script = f"trap 'kill $(jobs -p) 2> /dev/null || true' EXIT\n{content}"
            output = run("bash", "-e", "-c", script, env=env).stdout
        elif language == "text":
            check_output(content, output)


def prose_of(page):
    return re.sub(r"^```.*?^```", "", page.read_text(), flags=re.M | re.S)


def anchors_of(page):
    headings = re.findall(r"^#+ (.*)", prose_of(page), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", [*PAGES, ROOT / "CHANGELOG.md"], ids=name_of)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", prose_of(page)):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors_of(target), f"{path}#{anchor}"


@functools.cache
def options_of(command):
    return set(re.findall(r"(?<![\w-])--?[a-z][\w-]*", vmprof("help", command).stdout))


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_commands_exist_with_their_options(page):
    text = page.read_text()
    lines = [
        line
        for kind, block in blocks(text)
        if kind in ("sh", "console")
        for line in block.splitlines()
    ]
    for line in lines + re.findall(r"`(vmprof [^`]+)`", text):
        found = re.match(r"(?:\$ )?vmprof ([a-z]+)((?: (?!-- |#|&|\||\$\()\S+)*)", line)
        if found:
            given = re.findall(r" (--?[a-z][\w-]*)", found[2])
            assert set(given) <= options_of(found[1]), line
