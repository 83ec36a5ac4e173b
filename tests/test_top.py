import os
import re
import signal
from pathlib import Path

import pytest

from harness import FIXTURES, VMPROF, run, vmprof, write_script
from targets import BUSY, needs_linux
from terminal import Terminal

ENTER, LEAVE, FOOT = "\033[?1049h", "\033[?25h\033[?1049l", "space pause"


def synthesize(name="in.vmprof", *settings):
    run(FIXTURES / "synthesize", name, *settings)
    return name


def own_seconds(page):
    return sum(map(float, re.findall(r"^ *[\d.]+% +[\d.]+% +[\d.]+% +([\d.]+)  ", page, re.M)))


def test_only_the_last_seconds_count():
    profile = synthesize("in.vmprof", "threads=1", "processes=1", "waits=0")
    for window in (1, 4):
        page = vmprof("top", "--window", window, profile, env={"LINES": "200"}).stdout
        assert page.startswith(f"Last {window}.0 s: 100% CPU")
        assert own_seconds(page) == pytest.approx(window, rel=0.05)


def test_folded_and_empty_inputs():
    Path("in.folded").write_text("main (a.py:1);work (a.py:5) 3000000\nmain (a.py:1) 1000000\n")
    page = vmprof("top", "in.folded").stdout
    assert re.search(r"75.0% +75.0% +3.00  work  a.py\n +25.0% +25.0% +100.0% +1.00  main", page)
    Path("empty").touch()
    assert vmprof("top", "--once", "empty").stdout.startswith("No samples")
    assert "cannot read missing" in vmprof("top", "missing", status=1).stderr


def test_it_follows_a_file_that_grows_and_is_replaced():
    content = Path(synthesize()).read_bytes()
    Path("live").touch()
    with Terminal(VMPROF, "top", "live") as top, open("live", "ab", buffering=0) as file:
        top.wait_for("No samples")
        file.write(content[:5])
        top.wait_for("No samples")
        file.write(content[5:])
        top.wait_for("4 threads")
        os.rename(synthesize("next", "threads=7", "processes=1"), "live")
        top.wait_for("9 threads")


def test_keys_and_a_new_size():
    with Terminal(VMPROF, "top", synthesize("in.vmprof", "hostile=1")) as top:
        top.wait_for("by own CPU time")
        top.type("wt")
        top.wait_for("by total wall time")
        top.resize(60, 12)
        for _ in range(3):
            screen = top.wait_for(FOOT)
        lines = re.sub(r"\033\[(2K|H|J|12H)", "", screen).split("\r\n")
        assert len(lines) == 12
        assert all(len(line.strip("\r")) <= 60 and "\033" not in line for line in lines)


@pytest.mark.parametrize("ending", ["q", "\x03", signal.SIGTERM, signal.SIGHUP, signal.SIGUSR1])
def test_the_terminal_is_restored(ending):
    with Terminal(VMPROF, "top", synthesize()) as top:
        top.wait_for(FOOT)
        assert top.mode() != top.first_mode
        if isinstance(ending, str):
            top.type(ending)
        else:
            top.process.send_signal(ending)
        top.wait_for(LEAVE)
        assert -top.process.wait(60) == {"q": 0, "\x03": signal.SIGINT}.get(ending, ending)
        assert top.mode() == top.first_mode


def test_it_gives_the_terminal_back_while_stopped():
    with Terminal("bash", "--norc", "+o", "history") as shell:
        shell.type(f"{VMPROF} top {synthesize()}\n")
        shell.wait_for(FOOT)
        shell.type("\x1a")
        assert LEAVE in shell.wait_for("Stopped")
        shell.type("fg\n")
        assert ENTER in shell.wait_for(FOOT)
        shell.type("q")
        shell.wait_for(LEAVE)


SPIN = """
import os, sys, threading, time
def spin():
    while not os.path.exists("stop"):
        sum(range(20000))
threading.Thread(target=time.sleep, args=[600], name="sleeper", daemon=True).start()
print("hello from", "the program", flush=True)
spin()
sys.exit(7)
"""


def test_a_command_is_watched_and_its_output_follows(python):
    with Terminal(VMPROF, "top", "-o", "kept.vmprof", "--", python.executable, "-c", SPIN) as top:
        shown = top.wait_for("sleeper") + top.wait_for("spin  ")
        Path("stop").touch()
        assert "hello from" not in shown + top.wait_for(LEAVE)
        top.wait_for("hello from the program")
        assert top.process.wait(60) == 7
        assert top.mode() == top.first_mode
    assert "spin" in vmprof("top", "kept.vmprof").stdout


@pytest.mark.parametrize(("key", "status"), [("q", 0), ("\x03", -signal.SIGINT)])
def test_leaving_ends_the_command(python, key, status):
    with Terminal(VMPROF, "top", "--", python.executable, "-c", SPIN) as top:
        top.wait_for("spin  ")
        top.type(key)
        top.wait_for(LEAVE)
        top.wait_for(", ended")
        assert top.process.wait(60) == status
        assert top.mode() == top.first_mode


def test_a_missing_command_is_named_on_the_terminal():
    with Terminal(VMPROF, "top", "--", "./missing") as top:
        assert ENTER not in top.wait_for("cannot run ./missing")
        assert top.process.wait(60) == 127


@needs_linux
def test_a_running_process_is_watched_until_it_ends(start_target, python):
    app = start_target(python.executable, write_script(BUSY))
    assert "spin" in vmprof("top", "--once", app.pid).stdout
    with Terminal(VMPROF, "top", str(app.pid)) as top:
        top.wait_for("spin  ")
        app.finish()
        top.wait_for(", ended")
        top.type("q")
        assert top.process.wait(60) == 0
        assert top.mode() == top.first_mode
    assert os.listdir() == ["app.py"]
