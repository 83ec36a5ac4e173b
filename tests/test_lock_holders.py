"""Where the holder of a lock is said to be, when locks change hands faster than polls come."""

from collections import Counter

import pytest

from harness import FIXTURES, run, write_script
from targets import needs_linux

pytestmark = needs_linux

PRELUDE = """
import random, threading, time
lock = threading.Lock()

def inside():
    time.sleep(random.uniform(0, 0.002))

def outside():
    time.sleep(random.uniform(0, 0.002))

def take():
    with lock:
        inside()

def take_often():
    for _ in range(250):
        take(), outside()

def in_threads(count, function):
    threads = [threading.Thread(target=function) for _ in range(count)]
    for thread in threads:
        thread.start()
    return threads
"""


def holders_places(python, source, *places):
    """The share of the waiting in take() for which the holder is in each of these functions."""
    python.record(write_script(PRELUDE + source))
    time_by_place = Counter()
    for line in run(FIXTURES / "list_waits", "out.vmprof").stdout.splitlines():
        state, ns, _, stack, _, holder = line.split("\t")
        if state == "lock" and "take" in stack.split(";"):
            time_by_place[next((p for p in places if p in holder.split(";")), None)] += int(ns)
    return [time_by_place[place] / time_by_place.total() for place in places]


@pytest.mark.parametrize(
    "source",
    [
        "in_threads(4, take_often)",
        "for _ in range(150): [thread.join() for thread in in_threads(8, take)]",
    ],
    ids=["lasting threads", "brief threads"],
)
def test_a_holder_is_shown_where_it_has_the_lock(python, source):
    inside, outside = holders_places(python, source, "inside", "outside")
    assert inside > 0.5 and outside < 0.1


def test_a_whole_crowd_sees_a_lock_change_hands(python):
    source = """
def second():
    with lock:
        time.sleep(1.5)

def first():
    with lock:
        [next_in_line] = in_threads(1, second)
        time.sleep(0.2)
        while ") S " not in open(f"/proc/self/task/{next_in_line.native_id}/stat").read():
            time.sleep(0.2)
        in_threads(128, take)
        time.sleep(0.5)

first()
"""
    # Of the 2 seconds that each waits, 1.5 are for the second holder.
    assert holders_places(python, source, "second")[0] > 0.3
