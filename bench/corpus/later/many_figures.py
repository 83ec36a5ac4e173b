r"""Planted: saving figures with a tight box outweighs plotting them and importing matplotlib.

First: savefig
"""

import io

from matplotlib.figure import Figure

figure = Figure()
axes = figure.subplots()
for number in range(25):
    axes.plot(range(50), [x * number for x in range(50)])
    figure.savefig(io.BytesIO(), format="png", bbox_inches="tight")
