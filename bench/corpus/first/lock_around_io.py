r"""Planted: threads fill a cache while they hold its lock.

First: for a lock.*with lock
"""

import threading
import time
from concurrent.futures import ThreadPoolExecutor

import cachetools

cache = cachetools.LRUCache(100)
lock = threading.Lock()


def look_up(key: int) -> int:
    with lock:
        if key not in cache:
            time.sleep(0.01)
            cache[key] = key
        return cache[key]


with ThreadPoolExecutor(6) as pool:
    list(pool.map(look_up, range(150)))
