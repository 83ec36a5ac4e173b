"""The how-tos do what they say, and every command in the docs has the options that it is given."""

import functools
import os
import re
import socket
from pathlib import Path

import pytest

from harness import POSIX, QEMU, ROOT, VMPROF, WINDOWS, run, vmprof

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
HOW_TOS = dict(
    section.split("\n", 1)
    for section in (ROOT / "docs/guide/how-to.md").read_text().split("\n## ")[1:]
)


def blocks(text):
    return re.findall(r"^```(\w*)\n(.*?)^```", text, re.M | re.S)


def pattern_of(shown):
    """Percentages may differ, lines may break elsewhere, and an ellipsis stands for anything."""
    pieces = (re.escape(" ".join(piece.split())) for piece in shown.split("…"))
    return re.sub(r"\d+%", r"[\\d.]+%", ".*".join(pieces))


@pytest.mark.skipif(bool(WINDOWS or POSIX or QEMU), reason="the how-tos are for Linux itself")
@pytest.mark.parametrize("title", HOW_TOS)
def test_how_to(python, title):
    with socket.create_server(("127.0.0.1", 0)) as free:
        text = HOW_TOS[title].replace("8000", str(free.getsockname()[1]))
    # The pause is for a machine that is not busy.
    patient = "for _ in $(seq 300); do vmprof dump $! | grep -q Deadlock && break; sleep 0.1; done"
    text = text.replace("\nsleep 1\n", f"\n{patient}\n")
    path = [VMPROF.parent, Path(python.executable).parent, os.environ["PATH"]]
    env = {"PATH": os.pathsep.join(map(str, path)), "no_proxy": "127.0.0.1"}
    assert {"python", "sh", "text"} == {language for language, _ in blocks(text)}
    for language, content in blocks(text):
        if language == "python":
            Path(content.split()[1]).write_text(content)
        elif language == "sh":
            script = f"trap 'kill $(jobs -p) 2> /dev/null || true' EXIT\n{content}"
            output = run("bash", "-e", "-c", script, env=env).stdout
        else:
            assert re.search(pattern_of(content), " ".join(output.split())), output


@functools.cache
def options_of(command):
    return set(re.findall(r"(?<![\w-])--?[a-z][\w-]*", vmprof("help", command).stdout))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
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
