"""What idle threads, suspended tasks, a busy event loop and labels cost.

The collector's share of a core is read from the OS by the program itself, once it has settled.
"""

import textwrap

from measuring import print_table, run_parts

from harness import CPYTHONS, DEFAULT_PYTHON, Python

SECONDS = 3
PRELUDE = f"""
import asyncio, os, threading, time

def collector_seconds():
    ours = {{thread.native_id for thread in threading.enumerate()}}
    others = (tid for tid in os.listdir("/proc/self/task") if int(tid) not in ours)
    totals = (open(f"/proc/self/task/{{tid}}/schedstat").read().split()[0] for tid in others)
    return sum(map(int, totals)) / 1e9

async def measure():
    await asyncio.sleep(1)
    used, start = collector_seconds(), time.monotonic()
    await asyncio.sleep({SECONDS})
    print((collector_seconds() - used) / (time.monotonic() - start), used, flush=True)
    os._exit(0)

async def forever(work):
    while True:
        await work()

async def beside(*coroutines):
    tasks = list(map(asyncio.create_task, coroutines))
    await measure()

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
        result = Python(DEFAULT_PYTHON).record("-c", PRELUDE + textwrap.dedent(source))
        share, first = map(float, result.stdout.split())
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
