"""What samples take from the interpreter's state: thread names, labels and garbage collection."""

import shutil
import subprocess
from pathlib import Path

import pytest

from chance import about
from harness import SLOWNESS, Python, folded, report, write_script

SPIN = """
import asyncio, threading, time
from work import spin
"""


def test_threads_have_their_python_names(each_python):
    source = """
def renamed():
    spin(0.02)
    threading.current_thread().name = "second name"
    spin(0.16)

threading.Thread(target=spin, args=[0.05], name="a name of over fifteen bytes: é").start()
threading.Thread(target=time.sleep, args=[0.25], name="only sleeps").start()
threading.Thread(target=renamed, name="first name").start()
for _ in range(40):
    brief = threading.Thread(target=spin, args=[0.002], name="brief")
    brief.start()
    brief.join()
"""
    each_python.record(write_script(SPIN + source))
    names = [thread["name"] for thread in report("out.vmprof", "--wall")["threads"]]
    assert {"MainThread", "a name of over fifteen bytes: é", "only sleeps", "second name"} < {
        *names
    }
    # One that was sampled only as it began or ended had no name in Python then.
    spinning = [each["name"] for each in report("out.vmprof", "--focus", "^spin$")["threads"]]
    assert "brief" in spinning
    assert spinning.count("brief") > 0.6 * (len(spinning) - 2)


def by_label(*flags):
    """Each function with the label that most of its time has."""
    totals = {}
    for stack, seconds in folded("out.vmprof", "--group-by", "route", *flags):
        for function in "cart", "search", "plain":
            if any(frame.startswith(f"{function} (") for frame in stack):
                totals[stack[0], function] = totals.get((stack[0], function), 0) + seconds
    heaviest = sorted(totals, key=totals.get)
    return set({function: (label, function) for label, function in heaviest}.values())


LABELLED = {("[route=/cart]", "cart"), ("[route=/search]", "search"), ("[no route]", "plain")}


def test_labels_follow_threads(python):
    source = """
import vmprof

def cart():
    with vmprof.labels(route="/cart"):
        spin(0.08), time.sleep(0.3)

@vmprof.labels(route="/search")
def search():
    spin(0.08), time.sleep(0.3)

def plain():
    with vmprof.labels(route="/left"):
        pass
    spin(0.08), time.sleep(0.3)

for target in cart, search, plain:
    threading.Thread(target=target).start()
"""
    python.record(write_script(SPIN + source))
    assert by_label() == by_label("--wall") == LABELLED


def test_labels_follow_tasks(each_python):
    source = f"""
import vmprof

async def work():
    for _ in range({40 * SLOWNESS}):
        spin(0.002)
        await asyncio.sleep(0.005)

async def cart():
    with vmprof.labels(route="/cart"):
        await work()

async def search():
    await work()

async def plain():
    await work()

async def main():
    with vmprof.labels(route="/search"):
        inherits = asyncio.create_task(search())
    await asyncio.gather(cart(), inherits, plain())

asyncio.run(main())
"""
    each_python.record(write_script(SPIN + source))
    assert by_label() == by_label("--awaiting") == LABELLED


@pytest.fixture
def stripped_python(each_python):
    """A copy of the interpreter without its symbol table, as distributions ship it."""
    executable = Path(each_python.executable).resolve()
    if not shutil.which("strip") or executable.stat().st_size < 1 << 20:
        pytest.skip("needs strip, and an interpreter that is not in a shared library")
    Path("bin").mkdir()
    Path("lib").symlink_to(executable.parent.parent / "lib")
    subprocess.run(["strip", "-o", "bin/python", executable], check=True)
    return Python(Path("bin/python").resolve())


def test_garbage_collection_without_symbols(stripped_python):
    source = """
import gc

class Finalized:
    def __del__(self):
        spin(0.08)

def allocate():
    return [[] for _ in range(400_000)]

def bystander():
    while not done:
        sum(range(100))

def on_collection(phase, info):
    global collecting
    collecting += time.thread_time() * (1 if phase == "stop" else -1)

collecting = done = 0
gc.callbacks.append(on_collection)
kept = allocate()
while collecting < 0.2:
    gc.collect()
gc.callbacks.clear()
print(collecting)
del kept

threading.Thread(target=bystander).start()
cycle = Finalized()
cycle.itself = cycle
del cycle
gc.collect()
done = True
import os; os._exit(0)
"""
    truth = float(stripped_python.record("-u", write_script(SPIN + source)).stdout)
    found = [(s, seconds) for s, seconds in folded("out.vmprof") if s[-1] == "[garbage collection]"]
    assert [s for s, _ in found if "bystander" in str(s) or "__del__" in str(s)] == []
    assert sum(seconds for _, seconds in found) == about(truth)
