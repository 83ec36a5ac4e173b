r"""Planted: forked workers run a library's function, and none of this script's.

First: parser\.parse|parse \(dateutil
Never: goes to [^`]*`with .*Pool
"""

import multiprocessing

from dateutil.parser import parse

dates = [f"{day % 28 + 1} March 2020 10:{day % 60:02}" for day in range(40_000)]
with multiprocessing.get_context("fork").Pool(2) as pool:
    pool.map(parse, dates)
