"""Many threads or processes. Usage: crowd.py KIND COUNT

It prints its process ID once it is ready, and ends with its standard input.
"""

import hashlib
import os
import resource
import sys
import threading
import time
from collections.abc import Callable

BRIEF_SECONDS = 0.02
GENERATIONS = 4


def threads(count: int, work: Callable[[], object]) -> None:
    # Threads that worked at once would keep the main thread from starting the others.
    all_started = threading.Barrier(count + 1)

    def serve() -> None:
        all_started.wait()
        while True:
            work()

    for _ in range(count):
        threading.Thread(target=serve, daemon=True).start()
    all_started.wait()
    print(os.getpid(), flush=True)


def busy_threads(count: int) -> None:
    """Hashing releases the GIL, so they all want a CPU."""
    block = bytes(1 << 23)
    threads(count, lambda: hashlib.sha512(block))


def waiting_threads(count: int) -> None:
    threads(count, threading.Event().wait)


def working_threads(count: int) -> None:
    """As in a server, most of them wait at any moment, and their stacks keep changing."""
    threads(count, lambda: (sum(n * n for n in range(5000)), time.sleep(0.02)))


def live_briefly(gate: int) -> None:
    os.read(gate, 1)
    while time.thread_time() < BRIEF_SECONDS:
        sum(n * n for n in range(5000))
    os._exit(0)


def brief_processes(count: int) -> None:
    """Starts after a line of input. Prints how many ran, and the CPU time of the whole family."""
    print(os.getpid(), flush=True)
    input()
    for _ in range(GENERATIONS):
        # Without the gate, the first would end before the last began.
        gate, opener = os.pipe()
        children = [os.fork() or live_briefly(gate) for _ in range(count)]
        os.write(opener, bytes(count))
        for child in children:
            os.waitpid(child, 0)
    used = resource.getrusage(resource.RUSAGE_CHILDREN)
    print(count * GENERATIONS, used.ru_utime + used.ru_stime + time.process_time(), flush=True)


globals()[sys.argv[1]](int(sys.argv[2]))
sys.stdin.read()
