r"""Planted: Dask's worker processes run a function of this script that looks items up in a list.

First: count_known \(bag_of_work\.py.* in known
Never: dynamic-code|resource_tracker|_process_worker
"""

import dask.bag


def count_known(seed: int) -> int:
    known = list(range(0, 9000, 2))
    found = 0
    for item in range(seed, seed + 9000):
        found += item in known
    return found


if __name__ == "__main__":
    print(dask.bag.from_sequence(range(8)).map(count_known).compute(num_workers=2))
