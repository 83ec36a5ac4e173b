"""What the tests' programs spend their time on."""

import ctypes
import os
import time


def spin(seconds):
    """Uses that much CPU time in Python code.

    Reading the CPU clock lets a busy kernel switch threads between its ticks, so it is done seldom.
    """
    end = time.thread_time() + seconds
    while (left := end - time.thread_time()) > 0:
        pause = time.perf_counter() + left
        while time.perf_counter() < pause:
            for _ in range(500):
                pass


def fixture(name):
    return os.path.join(os.environ["FIXTURES"], name)


def awkward(function, *arguments):
    """Calls a function of tests/fixtures/hosts/awkward.c, without the GIL."""
    converted = [ctypes.c_double(a) if isinstance(a, float) else a for a in arguments]
    return getattr(ctypes.CDLL(fixture("libawkward.so")), function)(*converted)
