r"""Planted: numba compiles a new function at each turn of a loop, for a moment's work.

First: [Cc]ompile
"""

import numba

for factor in range(25):
    scale = numba.njit(lambda n, factor=factor: sum([i * factor for i in range(n)]))
    scale(10)
