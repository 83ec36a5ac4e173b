"""`vmprof dump` shows an unprepared process as it is now."""

import os
import re
import shutil
import signal

import pytest

from harness import CPYTHONS, PROGRAMS, Python, vmprof, wait_until, write_script
from interpreters import EVERYTHING, KINDS, OTHERS, posing_as
from targets import BUSY, STUCK, WITHOUT_VMPROF, block_with, check_stuck, needs_linux

pytestmark = needs_linux
EVERY_PYTHON = CPYTHONS | OTHERS


def dump(app):
    return vmprof("dump", app.pid).stdout


@pytest.mark.parametrize("name", EVERY_PYTHON)
def test_a_stuck_python_is_dumped_without_being_touched(start_target, name):
    app = start_target(EVERY_PYTHON[name], write_script(STUCK), env=WITHOUT_VMPROF)
    app.settle()
    before = app.wakings(), app.traces(), (app.folder / "maps").read_text()
    shown = dump(app)
    check_stuck(shown)
    assert re.search(r"read \((libc|libpthread|ld-musl)", block_with(shown, "The main thread"))
    assert (app.wakings(), app.traces(), (app.folder / "maps").read_text()) == before
    assert app.finish("go") == "b'go'\n"


def test_each_of_a_hundred_threads_is_shown(start_target, python):
    app = start_target(python.executable, EVERYTHING, "rest", 50)
    app.settle()
    shown = dump(app)
    assert "and 45 more: blocked" in block_with(shown, "# holds")
    for lock in ["rlock", *(f"lock {number}" for number in range(50))]:
        assert f'held by thread "holds {lock}"' in block_with(shown, f'"wants {lock}"')


def test_a_python_that_holds_the_gil_in_one_call(start_target, python):
    source = """
        import itertools, threading, time
        def hog():
            time.sleep(0.1)
            sum(itertools.repeat(0))
        threading.Thread(target=hog, name="hog").start()
        print("ready", flush=True)
        while True:
            time.sleep(0.01)
        """
    app = start_target(python.executable, write_script(source))
    wait_until(lambda: 'the GIL, held by thread "hog"' in dump(app))
    assert "running" in block_with(dump(app), "hog (app.py:5)")


def test_a_stopped_process_is_dumped_and_stays_stopped(start_target, python):
    app = start_target(python.executable, write_script(BUSY))
    app.process.send_signal(signal.SIGSTOP)
    wait_until(lambda: app.states() == {"T"})
    assert "spin (app.py:" in dump(app)
    vmprof("attach", "-d", 0.1, app.pid)
    assert app.states() == {"T"}
    app.process.send_signal(signal.SIGCONT)
    app.finish()


def test_a_process_whose_main_thread_has_exited(start_target, python):
    source = "import ctypes, os, threading\ndef stay(): os.read(0, 1)\n"
    source += "threading.Thread(target=stay).start(); print('ready', flush=True)\n"
    source += "ctypes.CDLL(None).pthread_exit(None)"
    app = start_target(python.executable, write_script(source))
    wait_until(lambda: "Z" in app.states())
    app.settle()
    shown = dump(app)
    assert "blocked" in block_with(shown, "stay (app.py:2)")
    assert "The main thread" not in shown


@pytest.mark.skipif(not shutil.which("lua5.4"), reason="needs lua5.4")
def test_lua(start_target):
    app = start_target("lua5.4", PROGRAMS / "lua" / "rests.lua")
    app.settle()
    calls = r"(?s)listen \(\S*rests.lua:5\).*serve \(\S*rests.lua:10\).*main chunk"
    assert re.search(calls, block_with(dump(app), "blocked"))


def test_a_program_without_an_interpreter(start_target):
    app = start_target("sh", "-c", "echo ready; read line")
    app.settle()
    assert re.search(r"The main thread .*: blocked\n.*read", dump(app))
    app.finish("go\n")


def test_a_python_that_has_been_deleted(start_target):
    shutil.copy(KINDS["debian"], "python")
    app = start_target("./python", write_script(STUCK), env={"PYTHONHOME": "/usr"})
    os.remove("python")
    app.settle()
    check_stuck(dump(app))


def test_a_python_that_cannot_be_read_has_native_frames_and_a_warning_first(start_target):
    copy, environment = posing_as(Python(KINDS["debian"]), 0x036300F0)
    app = start_target(copy, write_script(STUCK), env=environment)
    app.settle()
    shown = dump(app)
    assert "pip install --upgrade vmprof-next" in shown.partition("\n")[0]
    assert "read (" in shown and "(app.py:" not in shown
