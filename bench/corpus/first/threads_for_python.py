r"""Planted: four threads highlight code in pure Python, and so take turns.

First: GIL.*highlight
"""

import argparse
import inspect
from concurrent.futures import ThreadPoolExecutor

from pygments import highlight
from pygments.formatters import HtmlFormatter
from pygments.lexers import PythonLexer


def render(source: str) -> str:
    return highlight(source, PythonLexer(), HtmlFormatter())


with ThreadPoolExecutor(4) as pool:
    list(pool.map(render, [inspect.getsource(argparse)] * 8))
