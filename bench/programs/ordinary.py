"""Work to be profiled, mostly other people's code. Prints the seconds that it took.

Usage: ordinary.py NAME [TIMES], where NAME is a function here, or a benchmark of pyperformance.
"""

import os
import sys
import sysconfig
import time
from pathlib import Path


def sources(count: int) -> list[str]:
    files = sorted(Path(sysconfig.get_path("stdlib")).glob("[a-z]*.py"))
    return [file.read_text() for file in files[:count]]


def calls() -> None:
    def fibonacci(n: int) -> int:
        return n if n < 2 else fibonacci(n - 1) + fibonacci(n - 2)

    fibonacci(34)


def deep() -> None:
    def descend(depth: int) -> int:
        return descend(depth - 1) if depth else sum(n * n for n in range(20_000))

    for _ in range(700):
        descend(800)


def threads() -> None:
    from concurrent.futures import ThreadPoolExecutor

    with ThreadPoolExecutor(50) as pool:
        list(pool.map(lambda count: sum(n * n for n in range(count)), [300_000] * 50))


def syntax() -> None:
    """Deep recursion, and few stacks that come twice."""
    import ast

    for text in sources(70):
        ast.unparse(ast.parse(text))


def text() -> None:
    import difflib
    import email
    import textwrap

    for source in sources(35):
        wrapped = textwrap.fill(source, 70)
        list(difflib.unified_diff(wrapped.splitlines(), textwrap.fill(source, 71).splitlines()))
        email.message_from_string(f"Subject: source\n\n{wrapped}").as_string()


def database() -> None:
    """Native code that calls back."""
    import json
    import sqlite3
    import zlib

    connection = sqlite3.connect(":memory:")
    connection.create_function("size", 1, lambda row: len(zlib.compress(row.encode())))
    connection.execute("create table rows(key primary key, row)")
    rows = ((n * 7919 % 100_003, json.dumps({"n": n, "of": [n] * 9})) for n in range(60_000))
    connection.executemany("insert into rows values(?, ?)", rows)
    connection.execute("select size(row), count(*) from rows group by 1").fetchall()


def arrays() -> None:
    import numpy

    matrix = numpy.random.default_rng(1).random((200, 200))
    for _ in range(120):
        numpy.linalg.svd(matrix, compute_uv=False)
        numpy.sort(numpy.fft.rfft2(matrix @ matrix).real, axis=None)


def tasks() -> None:
    import asyncio

    async def client(queue: asyncio.Queue[int]) -> None:
        for number in range(1500):
            await queue.put(number)
            await asyncio.sleep(0)
            await asyncio.wait_for(queue.get(), 10)

    async def serve() -> None:
        await asyncio.gather(*(client(asyncio.Queue()) for _ in range(50)))

    asyncio.run(serve())


def pyperformance(name: str, times: int) -> None:
    import runpy

    site = os.environ["PYPERFORMANCE"]
    script = f"{site}/pyperformance/data-files/benchmarks/bm_{name}/run_benchmark.py"
    sys.path.append(site)
    loops = {"raytrace": 3, "pyflate": 2, "go": 6}[name] * times
    sys.argv = [script, "--worker", f"--loops={loops}", "--values=1", "--warmups=0"]
    runpy.run_path(script, run_name="__main__")


if __name__ == "__main__":
    name, times = sys.argv[1], int(sys.argv[2]) if sys.argv[2:] else 1
    start = time.perf_counter()
    if name in globals():
        for _ in range(times):
            globals()[name]()
    else:
        pyperformance(name, times)
    print("took", time.perf_counter() - start)
