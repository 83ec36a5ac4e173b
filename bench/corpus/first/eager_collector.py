r"""Planted: full collections come far too often while pydantic models pile up.

First: [Gg]arbage collection
Never: [5-9]\d% of the CPU time goes to
"""

import gc

from pydantic import BaseModel


class Point(BaseModel):
    path: list[list[int]]


gc.set_threshold(20, 1, 1)
points = [Point(path=[[i], [i], [i], [i]]) for i in range(200_000)]
