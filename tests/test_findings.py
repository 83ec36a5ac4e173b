"""Programs with one planted fault each: the default report must name it on its first screen."""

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
