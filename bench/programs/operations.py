"""Prints the microseconds that one small operation takes, of a kind that a profiler can slow.

Usage: operations.py NAME
"""

import os
import queue
import subprocess
import sys
import textwrap
import threading
import time

import shop

SECONDS = 0.6
TEXT = "a line of some words, to be wrapped " * 50
there: queue.SimpleQueue[int] = queue.SimpleQueue()
back: queue.SimpleQueue[int] = queue.SimpleQueue()


def query() -> None:
    shop.cart(7)


def wrap() -> None:
    textwrap.fill(TEXT)


def echo() -> None:
    while True:
        back.put(there.get())


def hand_over() -> None:
    there.put(0)
    back.get()


def thread() -> None:
    started = threading.Thread(target=int)
    started.start()
    started.join()


def fork() -> None:
    os.waitpid(os.fork() or os._exit(0), 0)


def spawn() -> None:
    subprocess.run(["/bin/true"], check=True)


if __name__ == "__main__":
    operation = globals()[sys.argv[1]]
    # Waking another core costs more than any of these, and varies.
    os.sched_setaffinity(0, [max(os.sched_getaffinity(0))])
    if operation is hand_over:
        threading.Thread(target=echo, daemon=True).start()
    operation()
    count, start = 0, time.perf_counter()
    while time.perf_counter() - start < SECONDS:
        operation()
        count += 1
    print((time.perf_counter() - start) / count * 1e6)
