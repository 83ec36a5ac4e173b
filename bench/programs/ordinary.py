"""Kinds of work to be profiled, mostly other people's code. Usage: ordinary.py KIND SECONDS

Each kind is a function that prepares, and returns an operation of a few milliseconds at most. The
operation does the same work whenever it is given the same number. Each kind imports only what it
needs, since the size of a process decides what a fork costs.
"""

import functools
import itertools
import os
import sys
import time
from collections.abc import Callable

Operation = Callable[[int], object]


@functools.cache
def sources() -> list[str]:
    """The text of some hundreds of real functions, of moderate length."""
    import ast
    import pathlib

    found = []
    for name in "calendar", "difflib", "inspect", "pydoc", "shutil", "statistics":
        source = pathlib.Path(os.__file__).with_name(f"{name}.py").read_text()
        lines = source.splitlines()
        for node in ast.parse(source).body:
            if isinstance(node, ast.FunctionDef) and 10 < node.end_lineno - node.lineno < 60:
                found.append("\n".join(lines[node.lineno - 1 : node.end_lineno]))
    return found


def on_sources(function: Callable[[str], object]) -> Operation:
    texts = sources()
    return lambda number: function(texts[number % len(texts)])


def calls() -> Operation:
    def fibonacci(n: int) -> int:
        return n if n < 2 else fibonacci(n - 1) + fibonacci(n - 2)

    return lambda _: fibonacci(18)


def deep() -> Operation:
    """Every sample has 300 frames."""

    def descend(depth: int) -> int:
        return descend(depth - 1) if depth else sum(n * n for n in range(10_000))

    return lambda _: descend(300)


def syntax() -> Operation:
    """Few stacks come twice."""
    import ast

    return on_sources(lambda source: ast.unparse(ast.parse(source)))


def sqlite() -> Operation:
    import shop

    return shop.cart


def wrap() -> Operation:
    import textwrap

    return on_sources(textwrap.fill)


def regex() -> Operation:
    import re

    call, space = re.compile(r"(\w+)\(([^()]*)\)"), re.compile(r"\s+")
    return on_sources(lambda source: call.findall(space.sub(" ", source)))


def json() -> Operation:
    import json

    orders = [{"id": n, "name": f"item {n}", "sizes": [n / 7, n, None]} for n in range(200)]
    return lambda _: json.loads(json.dumps(orders))


def allocation() -> Operation:
    """Small objects come from Python's own allocator, and the larger buffers from malloc."""
    return lambda _: [({"key": str(n)}, [n] * 9, bytearray(600 + n)) for n in range(1000)]


def compression() -> Operation:
    import zlib

    return on_sources(lambda source: zlib.decompress(zlib.compress(source.encode())))


def numpy() -> Operation:
    import numpy

    matrix = numpy.random.default_rng(1).random((64, 64))

    def analyse(_: int) -> None:
        numpy.linalg.svd(matrix, compute_uv=False)
        numpy.sort(numpy.fft.rfft2(matrix @ matrix).real, axis=None)

    return analyse


def asyncio() -> Operation:
    import asyncio

    async def client(queue: asyncio.Queue[int]) -> None:
        for number in range(5):
            await queue.put(number)
            await asyncio.sleep(0)
            await asyncio.wait_for(queue.get(), 10)

    async def serve() -> None:
        await asyncio.gather(*(client(asyncio.Queue()) for _ in range(50)))

    loop = asyncio.new_event_loop()
    return lambda _: loop.run_until_complete(serve())


def pool() -> Operation:
    from concurrent.futures import ThreadPoolExecutor

    workers = ThreadPoolExecutor(8)
    return lambda _: list(workers.map(lambda end: sum(n * n for n in range(end)), [4000] * 16))


def syscalls() -> Operation:
    """Calls that could block, and so may be hooked, but that never have to."""
    import select

    reader, writer = os.pipe()

    def pass_byte(_: int) -> None:
        os.write(writer, b"x")
        select.select([reader], [], [])
        os.read(reader, 1)

    return pass_byte


def ping_pong() -> Operation:
    import queue
    import threading

    there, back = queue.SimpleQueue(), queue.SimpleQueue()

    def echo() -> None:
        while True:
            back.put(there.get())

    def hand_over(number: int) -> None:
        there.put(number)
        back.get()

    threading.Thread(target=echo, daemon=True).start()
    return hand_over


def new_thread() -> Operation:
    import threading

    def start_and_join(_: int) -> None:
        thread = threading.Thread(target=int)
        thread.start()
        thread.join()

    return start_and_join


def fork() -> Operation:
    return lambda _: os.waitpid(os.fork() or os._exit(0), 0)


def run_true() -> Operation:
    import subprocess

    return lambda _: subprocess.run(["/bin/true"], check=True)


@functools.cache
def prepared(kind: str) -> Operation:
    return globals()[kind]()


if __name__ == "__main__":
    operation, end = prepared(sys.argv[1]), time.perf_counter() + float(sys.argv[2])
    for number in itertools.takewhile(lambda _: time.perf_counter() < end, itertools.count()):
        operation(number)
