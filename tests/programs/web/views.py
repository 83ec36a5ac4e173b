"""What the routes of each framework do. Each takes at least PAUSE seconds."""

import asyncio
import time
from concurrent.futures import ThreadPoolExecutor

PAUSE = 0.2
POOL = ThreadPoolExecutor(1)


def compute():
    end = time.thread_time() + PAUSE
    while time.thread_time() < end:
        sum(range(1000))
    return "computed"


def query():
    time.sleep(PAUSE)
    return "queried"


async def fetch():
    await asyncio.sleep(PAUSE)
    return "fetched"


def compute_in_pool():
    return POOL.submit(compute).result()


def stream():
    yield b"first "
    time.sleep(PAUSE)
    yield b"second"


def fail():
    raise LookupError("planted")
