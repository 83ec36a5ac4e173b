"""Measures gaps from under a number of Python frames. Usage: spin.py LIBRARY DEPTH SECONDS"""

import ctypes
import sys
import time


def descend(depth: int, seconds: float) -> None:
    if depth:
        return descend(depth - 1, seconds)
    settled = time.perf_counter() + 0.15  # the profiler has started by then
    while time.perf_counter() < settled:
        pass
    ctypes.PyDLL(sys.argv[1]).measure_gaps(ctypes.c_double(seconds))


sys.setrecursionlimit(100_000)
descend(int(sys.argv[2]) - 2, float(sys.argv[3]))
