"""Programs with one planted fault each, which print its true share as their own clocks measured it.
The default report must lead with the fault, and give that share."""

import os

import pytest

from harness import SLOWNESS, report, vmprof, write_script
from interpreters import require

# On a quiet machine, VMPROF_MARGIN=0.05 holds.
MARGIN = float(os.environ.get("VMPROF_MARGIN", 0.15))

PRELUDE = """\
import os, sys, threading, time
from time import monotonic, process_time, thread_time

def spin(seconds):
    end = thread_time() + seconds
    while thread_time() < end:
        pass
"""

HANDLER = """
import asyncio
blocked = 0

def render():
    {fault}

async def handler():
    global blocked
    for _ in range(16):
        await asyncio.sleep(0.075)
        start = monotonic()
        render()
        blocked += monotonic() - start

async def heartbeat():
    while True:
        await asyncio.sleep(0.01)

async def main():
    beating = asyncio.create_task(heartbeat())
    start = monotonic()
    await handler()
    print(blocked / (monotonic() - start))

{run}(main())
"""
COMPUTING = "end = thread_time() + 0.05\n    while thread_time() < end: sum(range(500))"

FAULTS = {
    "native hot spot": (
        """
import zlib
data, packing = os.urandom(1 << 19), 0
while process_time() < 1.2:
    start = process_time()
    body = zlib.compress(data)
    packing += process_time() - start
    spin(0.005)
print(packing / process_time())
""",
        "native_hot_spot",
        ["`body = zlib.compress(data)`", "is native code"],
    ),
    "handler that computes": (
        HANDLER.format(fault=COMPUTING, run="asyncio.run"),
        "loop_blocked",
        ["The event loop was blocked", "by render (app.py:", "computing", "ms at a time"],
    ),
    "handler that sleeps": (
        HANDLER.format(fault="time.sleep(0.05)", run="asyncio.run"),
        "loop_blocked",
        ["by render (app.py:13) `time.sleep(0.05)`, in a blocking call"],
    ),
    "handler that sleeps, under uvloop": (
        HANDLER.format(fault="time.sleep(0.05)", run="import uvloop\nuvloop.run"),
        "loop_blocked",
        ["by render (app.py:13) `time.sleep(0.05)`, in a blocking call"],
    ),
    "serial awaits": (
        f"""
import asyncio

async def fetch(page):
    await asyncio.sleep(0.05)

async def main():
    start = monotonic()
    await asyncio.gather(*map(lambda page: asyncio.sleep({0.4 * SLOWNESS}), range(10)))
    middle = monotonic()
    for page in range({24 * SLOWNESS}):
        if page >= 0:
            await fetch(page)
    print((monotonic() - middle) / (monotonic() - start))

asyncio.run(main())
""",
        "serial_awaits",
        ["one after another, in main (app.py:20) `await fetch(page)`"],
    ),
    "GIL held in one C call": (
        """
def hog():
    sum(range(80_000_000))

start = monotonic()
threading.Thread(target=hog, name="report builder").start()
time.sleep(0.001)
stalled = monotonic() - start
time.sleep(stalled)
print(stalled / (monotonic() - start))
""",
        "gil",
        ["waiting for the GIL", "report builder", "held it in hog (app.py:10)"],
    ),
    "lock convoy": (
        """
lock, waits, lives = threading.Lock(), [], []

def save():
    time.sleep(0.02)

def worker():
    born = monotonic()
    for _ in range(12):
        start = monotonic()
        with lock:
            waits.append(monotonic() - start)
            save()
        time.sleep(0.02)
    lives.append(monotonic() - born)

threads = [threading.Thread(target=worker) for _ in range(6)]
for thread in threads:
    thread.start()
for thread in threads:
    thread.join()
print(sum(waits) / sum(lives))
""",
        "lock",
        ["waiting for a lock in worker (app.py:18) `with lock:`", "held it in save (app.py:12)"],
    ),
    "work in children": (
        """
def work(doomed):
    spin(0.5)
    time.sleep(0.3)
    os.kill(os.getpid(), 9) if doomed else os._exit(0)

children = [os.fork() or work(doomed) for doomed in (False, True)]
spin(0.3)
usages = [os.wait4(child, 0)[2] for child in children]
theirs = sum(usage.ru_utime + usage.ru_stime for usage in usages)
print(theirs / (theirs + process_time()))
""",
        "children",
        ["spent in 2 child processes", "was killed by SIGKILL"],
    ),
}


def findings(*flags):
    return {
        finding["id"]: finding for finding in reversed(report("out.vmprof", *flags)["findings"])
    }


@pytest.mark.parametrize("fault", FAULTS)
def test_the_first_screen_gives_the_fault_its_true_share(python, fault):
    source, kind, phrases = FAULTS[fault]
    if "uvloop" in source:
        require(python, "uvloop")
    truth = float(python.record(write_script(PRELUDE + source)).stdout)
    text = vmprof("report", "out.vmprof", env={"COLUMNS": "100"}).stdout
    shown = " ".join(text.split("\n\n")[1].split())
    assert [phrase for phrase in phrases if phrase not in shown] == [], text
    assert findings()[kind]["share"] == pytest.approx(truth, abs=MARGIN)


def test_a_healthy_loop_has_no_fault(python):
    source = """
import asyncio

async def heartbeat():
    for _ in range(100):
        await asyncio.sleep(0.02)

async def consume(queue):
    while True:
        await queue.get()
        spin(0.001)
        await asyncio.sleep(0)

async def main():
    queue = asyncio.Queue()
    background = [asyncio.create_task(work) for work in (heartbeat(), consume(queue))]
    for item in range(300):
        queue.put_nowait(item)
    await asyncio.sleep(1.2)

asyncio.run(main())
"""
    python.record(write_script(PRELUDE + source))
    assert not {"loop_blocked", "serial_awaits"} & set(findings())


def test_a_callback_that_sleeps_blocks_the_loop(each_python):
    source = """
import asyncio

async def main():
    asyncio.get_running_loop().call_later(0.02, lambda: time.sleep(0.3))
    await asyncio.sleep(0.35)

asyncio.run(main())
"""
    each_python.record(write_script(PRELUDE + source))
    assert "<lambda> (app.py:12)" in findings()["loop_blocked"]["text"]


def test_a_stall_has_one_value_from_its_whole_length(python):
    source = """
import asyncio

def stall():
    start = monotonic()
    spin(0.05)
    time.sleep(0.6)
    spin(0.05)
    print(monotonic() - start)

async def main():
    for _ in range(3):
        await asyncio.sleep(0.01)
    stall()
    await asyncio.sleep(0.01)

asyncio.run(main())
"""
    seconds = float(python.record(write_script(PRELUDE + source)).stdout)
    [label] = report("out.vmprof", "--wall", "--focus", "^stall$")["labels"]
    milliseconds = label["name"].removeprefix("loop_blocked=").removesuffix("ms")
    assert int(milliseconds) / 1000 == pytest.approx(seconds, rel=0.35)


def test_an_idle_loop_gives_way_to_its_tasks(python):
    source = """
import asyncio

async def query():
    await asyncio.sleep(1)

async def main():
    await asyncio.gather(query(), query())

asyncio.run(main())
"""
    python.record(write_script(PRELUDE + source))
    assert "in query (app.py:12)" in findings()["waiting"]["text"]


def test_a_lock_holder_is_named_only_if_known(each_python):
    source = """
import queue

def inside(lock):
    with lock:
        ready.release(); over.wait()

def by_hand(lock):
    lock.acquire(); ready.release(); over.wait(); lock.release()

def has_left(lock):
    with lock:
        pass
    ready.release(); over.wait()

def has_let_go(lock):
    with lock:
        ready.release()
        lock.wait(1.5)

def wait_for(lock):
    ready.release()
    items.put(1) if lock is items.mutex else lock.acquire() and lock.release()

items, ready, over = queue.Queue(), threading.Semaphore(0), threading.Event()
cases = {
    "plain": (threading.Lock(), has_left, inside),
    "reentrant": (threading.RLock(), has_left, by_hand),
    "condition": (threading.Condition(threading.Lock()), has_let_go, inside),
    "queue": (items.mutex, has_left, inside),
    "unknowable": (threading.Lock(), has_left, by_hand),
}
for name, (lock, bystander, holder) in cases.items():
    for target in bystander, holder, wait_for:
        threading.Thread(target=target, args=[lock], name=f"{name} {target.__name__}").start()
        ready.acquire()
time.sleep(0.8)
over.set()
"""
    each_python.record(write_script(PRELUDE + source))
    holders = dict(plain="inside", reentrant="by_hand", condition="inside", queue="inside")
    for name, holder in holders.items():
        text = findings("--thread", f"{name} wait_for")["lock"]["text"]
        assert f'thread "{name} {holder}" held it in {holder} (app.py:' in text
    assert "held it" not in findings("--thread", "unknowable wait_for")["lock"]["text"]
