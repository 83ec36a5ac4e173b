"""What idle threads, suspended tasks, a busy event loop and labels cost."""

import subprocess
import textwrap
import time

from measuring import print_table, run_parts
from profilers import OURS
from running import running

from harness import CPYTHONS, DEFAULT_PYTHON, Python

SECONDS = 3
PRELUDE = """
import asyncio, os, threading

async def forever(work):
    while True:
        await work()

async def beside(*coroutines):
    tasks = list(map(asyncio.create_task, coroutines))
    print(os.getpid(), flush=True)
    await asyncio.Event().wait()

def idle_tasks():
    event = asyncio.Event()
    return (forever(event.wait) for _ in range(10_000))

def request():
    return asyncio.create_task(handle())

async def handle():
    await asyncio.sleep(0)
    sum(range(300))
"""
LOADS = {
    "an idle loop": "asyncio.run(beside())",
    "1,000 idle threads": """
        event = threading.Event()
        for _ in range(1000):
            threading.Thread(target=event.wait).start()
        asyncio.run(beside())""",
    "1,000 threads at a held lock": """
        lock = threading.Lock()
        with lock:
            for _ in range(1000):
                threading.Thread(target=lambda: lock.acquire()).start()
            asyncio.run(beside())""",
    "10,000 suspended tasks": "asyncio.run(beside(*idle_tasks()))",
    "those and a 100 Hz heartbeat": (
        "asyncio.run(beside(*idle_tasks(), forever(lambda: asyncio.sleep(0.01))))"
    ),
    "a busy loop, 100 clients": ("asyncio.run(beside(*(forever(request) for _ in range(100))))"),
}
LABELS = """
import time, vmprof

def best(function):
    times = []
    for _ in range(200):
        start = time.perf_counter_ns()
        function()
        times.append((time.perf_counter_ns() - start) / 1000)
    return min(times)

def empty():
    for _ in range(1000):
        pass

def fresh():
    for _ in range(1000):
        with vmprof.labels(route="/cart"):
            pass

def kept(labels=vmprof.labels(route="/cart")):
    for _ in range(1000):
        with labels:
            pass

print(best(fresh) - best(empty), best(kept) - best(empty))
"""


def loads() -> None:
    rows = [("", "collector", "first second")]
    for name, source in LOADS.items():
        program = [DEFAULT_PYTHON, "-c", PRELUDE + textwrap.dedent(source)]
        with running() as run:
            command = run.start(*OURS.command(*program, period=None), stdout=subprocess.PIPE)
            pid = int(command.stdout.readline())
            time.sleep(1)
            run.find_profiler(pid)
            first, start = run.profiler_seconds(), time.monotonic()
            time.sleep(SECONDS)
            share = (run.profiler_seconds() - first) / (time.monotonic() - start)
        rows.append((name, f"{share:.2%}", f"{first * 1000:.0f} ms"))
    print_table(rows)


def labels() -> None:
    rows = [("labels: enter and leave", "made anew", "kept")]
    for name, executable in CPYTHONS.items():
        times = Python(executable).record("-c", LABELS).stdout.split()
        rows.append((name, *(f"{float(ns):.0f} ns" for ns in times)))
    print_table(rows)


if __name__ == "__main__":
    run_parts(loads, labels)
