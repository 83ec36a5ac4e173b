r"""Planted: joblib sends a function of this script to its workers, where all the work is.

First: crunch \(shipped_work\.py:\d+\).*total \+=
Never: dynamic-code|resource_tracker
"""

from joblib import Parallel, delayed


def crunch(n: int) -> int:
    total = 0
    for i in range(2_000_000):
        total += i * n % 7
    return total


print(Parallel(n_jobs=2)(delayed(crunch)(n) for n in range(12)))
