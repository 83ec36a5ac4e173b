r"""Planted: polars sorts on its own threads, while the caller waits for them.

First: \.sort\(
Never: for a lock
"""

import polars as pl

frame = pl.select(key=pl.int_range(3_000_000).hash())
for _ in range(12):
    frame.lazy().with_row_index().sort("key").collect()
