"""%%vmprof, in a real shell and a real kernel. They run on the tests' own interpreter."""

import sys
from pathlib import Path

import pytest
from jupyter_client.manager import start_new_kernel

from browser import chromium
from harness import CPYTHONS, ENVIRONMENT, QEMU, WINDOWS, Python, report, run
from targets import needs_linux

pytestmark = pytest.mark.skipif(
    bool(WINDOWS or QEMU) or Python(sys.executable).name not in CPYTHONS,
    reason="not built for the tests' own Python",
)

CELL = """%%vmprof -o kept.vmprof
import time
def crunch():
    end = time.thread_time() + 0.3
    while time.thread_time() < end: sum(range(5000))
crunch()
answer = 6
answer * 7
"""


def test_a_notebook_shows_the_viewer():
    env = {**ENVIRONMENT, "IPYTHONDIR": str(Path.cwd()), "JUPYTER_RUNTIME_DIR": str(Path.cwd())}
    manager, client = start_new_kernel(env=env)

    def execute(code):
        messages = []
        client.execute_interactive(code, output_hook=messages.append, timeout=60)
        return {message["msg_type"]: message["content"] for message in messages}

    try:
        execute("%load_ext vmprof")
        shown = execute(CELL)
        assert execute("answer")["execute_result"]["data"]["text/plain"] == "6"
        execute("import asyncio, difflib\nasync def fetch():\n    await asyncio.sleep(0.5)")
        awaited = execute("%%vmprof --wall\nimport decimal, email.parser\nawait fetch() or 7")
        inline = execute("kept = %vmprof await asyncio.sleep(0, 8)\nkept")
        failed = execute("%vmprof crunch(); 1 / 0")
    finally:
        client.stop_channels()
        manager.shutdown_kernel(now=True)
    assert shown["execute_result"]["data"]["text/plain"] == "42"
    assert failed["error"]["ename"] == "ZeroDivisionError" and "display_data" in failed
    assert report("kept.vmprof")["complete"]
    text = shown["display_data"]["data"]["text/plain"]
    assert "crunch (In[2]:5) `while time" in text and "event loop" not in text
    assert [cell["execute_result"]["data"]["text/plain"] for cell in (awaited, inline)] == [
        "7",
        "8",
    ]
    assert "fetch (In[4]:3)" in awaited["display_data"]["data"]["text/plain"]
    assert len(awaited["display_data"]["data"]["text/html"]) < 150_000
    with chromium() as browser:
        tab = browser.new_page()
        tab.set_content(shown["display_data"]["data"]["text/html"])
        page = tab.frame_locator("iframe")
        page.locator("#main").wait_for()
        assert "crunch (In[2]:5)" in page.locator("body").inner_text()


def test_a_terminal_prints_the_report_and_the_pages_path():
    Path("session.ipy").write_text(
        "%load_ext vmprof\nimport work\n%vmprof --wall -p 0.002 work.spin(0.1); print('{a b}')\n"
    )
    env = {"IPYTHONDIR": str(Path.cwd()), "TMPDIR": str(Path.cwd()), "BROWSER": "true"}
    output = run(sys.executable, "-m", "IPython", "session.ipy", env=env).stdout
    assert output.startswith("{a b}\n") and "spin (work.py:" in output and "wall time" in output
    assert Path(output.splitlines()[-1]).read_text().lower().startswith("<!doctype html>")


def test_a_terminal_awaits_too():
    Path("session.ipy").write_text(
        "%load_ext vmprof\nimport asyncio\n%vmprof print(await asyncio.sleep(0, 'awaited'))\n"
    )
    env = {"IPYTHONDIR": str(Path.cwd()), "TMPDIR": str(Path.cwd()), "BROWSER": "true"}
    assert run(sys.executable, "-m", "IPython", "session.ipy", env=env).stdout.startswith("awaited")


def test_an_output_that_is_no_profile_is_refused_before_the_cell_runs():
    Path("notes").write_text("precious")
    Path("session.ipy").write_text("%load_ext vmprof\n%vmprof -o notes open('ran', 'w')\n")
    env = {"IPYTHONDIR": str(Path.cwd())}
    result = run(sys.executable, "-m", "IPython", "session.ipy", env=env, status=None)
    assert "notes, which is not a profile" in result.stderr
    assert Path("notes").read_text() == "precious"
    assert not Path("ran").exists()


@needs_linux
def test_the_heap_of_a_statement():
    Path("session.ipy").write_text("%load_ext vmprof\n%vmprof --heap table = bytearray(90 << 20)\n")
    env = {"IPYTHONDIR": str(Path.cwd()), "TMPDIR": str(Path.cwd()), "BROWSER": "true"}
    output = " ".join(run(sys.executable, "-m", "IPython", "session.ipy", env=env).stdout.split())
    assert "The heap peaked at 9" in output and "`table = bytearray(90 << 20)`" in output
