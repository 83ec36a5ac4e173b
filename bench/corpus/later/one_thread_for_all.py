r"""Planted: Trio's tasks share one thread for a slow lookup, so the loop has nothing to do.

First: look_up \(one_thread_for_all\.py.*sleep
Never: lock in|trio/_core
"""

import time

import trio


def look_up(key: int) -> int:
    time.sleep(0.02)
    return key * key


async def handle(key: int, limiter: trio.CapacityLimiter) -> None:
    await trio.to_thread.run_sync(look_up, key, limiter=limiter)


async def main() -> None:
    limiter = trio.CapacityLimiter(1)
    async with trio.open_nursery() as nursery:
        for key in range(120):
            nursery.start_soon(handle, key, limiter)


trio.run(main)
