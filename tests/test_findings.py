"""Programs with one planted fault each: the default report must name it on its first screen."""

import os
import re
from pathlib import Path

import pytest

from harness import vmprof, write_script

FAULTS = {
    "native hot spot": (
        """
        import os, time, zlib
        data = os.urandom(1 << 20)
        while time.process_time() < 0.6:
            zlib.compress(data)
        """,
        ["(app.py:5) `zlib.compress(data)`", "is native code"],
    ),
    "GIL hog": (
        """
        import threading, time
        def hog():
            while time.thread_time() < 0.6:
                sum(range(10_000_000))
        thread = threading.Thread(target=hog)
        thread.start()
        while thread.is_alive():
            time.sleep(0.001)
        """,
        ["waiting for the GIL", "held it in hog (app.py:5)"],
    ),
    "lock convoy": (
        """
        import threading, time
        turn = threading.Condition()
        def pay():
            for _ in range(10):
                with turn:
                    time.sleep(0.01)
        for _ in range(8):
            threading.Thread(target=pay).start()
        """,
        ["waiting for a lock in pay (app.py:6) `with turn:`"],
    ),
    "killed child": (
        """
        import os, time
        def work():
            while time.process_time() < 0.6:
                pass
            time.sleep(0.5)
            os.kill(os.getpid(), 9)
        child = os.fork()
        os.waitpid(child, 0) if child else work()
        """,
        ["was killed by SIGKILL", "spent in 1 child process", "hottest in work (app.py:"],
    ),
    "waiting beside an idle pool": (
        """
        import concurrent.futures, time
        def fetch():
            time.sleep(1.2)
        with concurrent.futures.ThreadPoolExecutor(8) as pool:
            list(pool.map(time.sleep, [0.01] * 8))
            fetch()
        """,
        ["The main thread spent", "blocked in fetch (app.py:4) `time.sleep(1.2)`"],
    ),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_the_first_screen_names_the_fault(python, fault):
    source, phrases = FAULTS[fault]
    python.record(write_script(source))
    text = vmprof("report", "out.vmprof", env={"COLUMNS": "100"}).stdout
    findings = " ".join(text.split("\n\n")[1].split())
    assert [phrase for phrase in phrases if phrase not in findings] == [], text
    assert len(text.splitlines()) <= 44


def test_a_framework_and_its_launcher_are_not_taken_for_the_users_code(python):
    Path("env/site-packages").mkdir(parents=True)
    Path("env/bin").mkdir()
    framework = """
        import asyncio, app
        from time import thread_time
        async def housekeeping():
            await asyncio.Event().wait()
        async def serve():
            task = asyncio.create_task(housekeeping())
            while thread_time() < 1:
                sum(range(600_000))
                app.view()
                await asyncio.sleep(0)
        def main():
            asyncio.run(serve())
        """
    write_script(framework, "env/site-packages/framework.py")
    write_script("def view():\n    sum(range(80_000))")
    launcher = write_script("import framework\nframework.main()", "env/bin/serve")
    python.record(launcher, env={"PYTHONPATH": os.pathsep.join([".", "env/site-packages"])})
    text = " ".join(vmprof("report", "out.vmprof").stdout.split())
    assert "goes to serve (framework.py:9)" in text and "(serve:2)" not in text
    assert "Event.wait" not in text and "housekeeping" not in text
    # Where no line stands out, the user's hottest is still named.
    Path("flat.folded").write_text(
        "".join(f"f{i} (/site-packages/framework.py:{i}) 9000\n" for i in range(1, 11))
        + "view (app.py:2);root (<template>:1) 8000\n"
    )
    text = " ".join(vmprof("report", "flat.folded").stdout.split())
    assert "Of your code, view (app.py:2) takes most, with 8%" in text


BESIDE_THE_MAIN_THREAD = """
    import threading, time
    lock = threading.Lock()
    def want():
        with lock: pass
    def park():
        sum(range(2_000_000))
        time.sleep(9)
    threading.Thread(target=park, daemon=True).start()
    with lock:
        threading.Thread(target=want, name="wanting").start()
        time.sleep(1)
"""


def test_a_thread_that_is_asked_about_is_not_idle_beside_one_that_is_filtered_out(python):
    python.record(write_script(BESIDE_THE_MAIN_THREAD))
    text = vmprof("report", "--wall", "--thread", "wanting", "out.vmprof").stdout
    assert "waiting for a lock in want" in " ".join(text.split())


def test_idle_waits_that_are_left_out_are_in_no_functions_self_time(python):
    python.record(write_script(BESIDE_THE_MAIN_THREAD))
    text = vmprof("report", "--wall", "--limit", 50, "out.vmprof").stdout
    assert "without idle waits" in text
    rows = re.findall(r"^ +([\d.]+)% .* ([\d.]+)%  \S", text.partition("Hot functions")[2], re.M)
    assert rows and all(float(own) <= float(total) + 1 for own, total in rows), text
    assert sum(float(own) for own, _ in rows) < 110, text
