"""Each function in KEEPERS holds 100 MiB or more. With an argument, it says exactly how much."""

import json
import sys
import tracemalloc

import numpy

DOCUMENT = json.dumps([{"id": n, "name": f"item {n}", "sizes": [n / 7, n]} for n in range(200)])


class Point:
    def __init__(self, x: int) -> None:
        self.x, self.name = x, str(x)


def objects() -> object:
    return [Point(n) for n in range(700_000)]


def one_array() -> object:
    return numpy.ones(14_000_000)


def arrays_among_temporaries() -> object:
    return [(numpy.ones(10_000) * n + 1) / 2 for n in range(1400)]


def buffers_among_churn() -> object:
    kept = []
    for n in range(20_000):
        buffer = bytearray(50_000 + n % 1000)
        if n % 9 == 0:
            kept.append(buffer)
    return kept


def documents_after_churn() -> object:
    for _ in range(1000):
        json.loads(DOCUMENT)
    return [json.loads(DOCUMENT) for _ in range(1500)]


KEEPERS = [objects, one_array, arrays_among_temporaries, buffers_among_churn, documents_after_churn]
if sys.argv[1:]:
    tracemalloc.start()
KEPT, sizes = [], {}
for keeper in KEEPERS:
    before = tracemalloc.get_traced_memory()[0]
    KEPT.append(keeper())
    sizes[keeper.__name__] = tracemalloc.get_traced_memory()[0] - before
print(json.dumps(sizes))
