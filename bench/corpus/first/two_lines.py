r"""Planted: a decomposition in numpy and a row-wise apply in pandas take similar times.

First: np\.linalg\.svd|\.apply\(
Also: np\.linalg\.svd
Also: \.apply\(
"""

import numpy as np
import pandas as pd

random = np.random.default_rng(0)
matrix = random.random((1300, 1300))
orders = pd.DataFrame(random.random((130_000, 2)), columns=["price", "count"])
factors = np.linalg.svd(matrix)
orders["total"] = orders.apply(lambda row: row["price"] * row["count"], axis=1)
print(orders["total"].sum())
