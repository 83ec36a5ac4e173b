r"""Planted: threads compress pictures as hard as Pillow can, under a progress bar of Rich's.

First: picture\.save
Never: rich/|lock in
"""

import io
from concurrent.futures import ThreadPoolExecutor

from PIL import Image
from rich.console import Console
from rich.progress import track


def export(number: int) -> int:
    picture = Image.effect_mandelbrot((700, 700), (-2, -1.5, 1, 1.5), 10 + number).convert("RGB")
    output = io.BytesIO()
    picture.save(output, "PNG", optimize=True)
    return output.tell()


console = Console(file=io.StringIO(), force_terminal=True)
with ThreadPoolExecutor(2) as pool:
    print(sum(track(pool.map(export, range(40)), total=40, console=console)))
