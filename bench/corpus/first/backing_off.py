r"""Planted: tenacity sleeps between tries, beside a heartbeat and tqdm's monitor thread.

First: fetch\(item\)
Never: heartbeat|[Mm]onitor
"""

import itertools
import threading
import time

import tenacity
from tqdm import tqdm

tries = itertools.count()


def heartbeat() -> None:
    while True:
        time.sleep(0.2)


@tenacity.retry(wait=tenacity.wait_fixed(0.05))
def fetch(item: int) -> int:
    return item // (next(tries) % 2)


threading.Thread(target=heartbeat, daemon=True).start()
for item in tqdm(range(30)):
    fetch(item)
