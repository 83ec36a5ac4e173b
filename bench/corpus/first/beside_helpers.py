r"""Planted: a loop computes and sleeps, while joblib's workers and trackers have nothing to do.

First: sum\(range|time\.sleep\(0\.01\)
Never: resource_tracker|_process_worker
"""

import time

from joblib import Parallel, delayed

Parallel(2)(delayed(abs)(i) for i in range(2))
for _ in range(200):
    sum(range(400_000))
    time.sleep(0.01)
