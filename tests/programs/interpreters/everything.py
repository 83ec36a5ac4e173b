"""Does at once all that the walker can see, in a way that every supported Python can run.

usage: everything.py record | rest [WAITERS]

With `record`, it waits until out.vmprof has grown a few times, so that even a slow collector has
seen its waits. With `rest`, it prints a line and all its threads go to sleep for good. A comment
names each line that a test looks for.
"""

import asyncio
import gc
import os
import sys
import threading
import time

RESTS = sys.argv[1] == "rest"
done = threading.Event()


class Shop:
    def count(self):
        sorted([3, 1, 2], key=self.weigh)  # sorts

    def weigh(self, item):
        end = time.thread_time() + 0.03
        while time.thread_time() < end: sum(range(100))  # weighs  # fmt: skip  # noqa: E701
        return item


def collect():
    rings = [[] for _ in range(50_000)]
    end = time.thread_time() + 0.05
    while rings and time.thread_time() < end:
        gc.collect()  # collects


def hold(lock, holding):
    with lock:
        holding.set()
        while not done.is_set():
            time.sleep(1000 if RESTS else 0.02)  # holds


def want(lock):
    with lock:  # wants
        pass


def contend(lock, name):
    holding = threading.Event()
    threading.Thread(target=hold, args=[lock, holding], name=f"holds {name}").start()
    holding.wait()
    threading.Thread(target=want, args=[lock], name=f"wants {name}").start()


async def fetch(answer):
    await answer.wait()  # fetches


async def block(answer):
    await asyncio.sleep(0.05)
    if RESTS:
        print("ready", flush=True)
    sizes = set()
    while len(sizes) < 4:
        time.sleep(1000 if RESTS else 0.05)  # blocks
        sizes.add(os.path.getsize("out.vmprof"))
    answer.set()


async def serve():
    answer = asyncio.Event()
    await asyncio.gather(fetch(answer), fetch(answer), fetch(answer), block(answer))  # gathers


if not RESTS:
    Shop().count()
    collect()
contend(threading.RLock(), "rlock")
for number in range(int(sys.argv[2]) if sys.argv[2:] else 1):
    contend(threading.Lock(), f"lock {number}")
asyncio.run(serve())
done.set()
