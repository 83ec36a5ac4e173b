"""libraries.py NAME: calls one library from `heavy` and `light`, and prints their CPU times."""

import json
import os
import sys
import threading
import time
from collections.abc import Callable
from importlib import import_module
from pathlib import Path
from typing import Any

Action = Callable[[], object]


def random_array(*shape: int) -> Any:
    return import_module("numpy").random.default_rng(0).random(shape)


def churn(count: int) -> int:
    x = 1
    for i in range(count):
        x = (x * 31 + i) % 1000003
    return x


def cpython_jit() -> Action:
    return lambda: churn(100_000)


def numba() -> Action:
    library = import_module("numba")
    serial, prange = library.njit(churn), library.prange

    def parallel(count: int) -> int:
        total = 0
        for j in prange(8):
            total += serial(count + j)
        return total

    kernel = library.njit(parallel=True)(parallel)
    return lambda: kernel(500_000)


def openblas() -> Action:
    matrix = random_array(700, 700)
    return lambda: matrix @ matrix


def sklearn() -> Action:
    points = random_array(4000, 50)
    model = import_module("sklearn.neighbors").NearestNeighbors(algorithm="brute").fit(points)
    return lambda: model.kneighbors(points[:2000])


def polars() -> Action:
    frame = import_module("polars").DataFrame({"a": random_array(500_000)})
    return lambda: frame.sort("a")


def opencv() -> Action:
    cv2, image = import_module("cv2"), (random_array(2000, 2000, 3) * 255).astype("uint8")
    return lambda: cv2.resize(image, (1500, 1100), interpolation=cv2.INTER_CUBIC)


def torch() -> Action:
    matrix = import_module("torch").rand(800, 800)
    return lambda: (matrix @ matrix).tanh()


def black() -> Action:
    library, source = import_module("black"), Path(__file__).read_text()
    return lambda: library.format_str(source, mode=library.Mode())


def repeat(action: Action, seconds: float) -> float:
    start = time.process_time()
    while time.process_time() < start + seconds:
        action()
    return time.process_time() - start


def heavy(action: Action) -> float:
    return repeat(action, 0.3)


def light(action: Action) -> float:
    return repeat(action, 0.1)


def main(*names: str) -> None:
    """With two names, `heavy` calls the first library while `light` calls the second."""
    actions = [globals()[name]() for name in names]
    for action in actions:
        action()
    used = {"heavy": 0.0, "light": 0.0}
    # A profiler that attaches takes fewer samples, and comes once the libraries are ready.
    is_attached = "ATTACHED" in os.environ
    if is_attached:
        print("ready", flush=True)
        sys.stdin.readline()
    for _ in range(24 if is_attached else 6):
        if len(actions) == 2:
            other = threading.Thread(target=light, args=actions[1:])
            other.start()
            heavy(actions[0])
            other.join()
        else:
            used["heavy"] += heavy(actions[0])
            used["light"] += light(actions[0])
    print(json.dumps(used), flush=True)
    if is_attached:
        sys.stdin.readline()


main(*sys.argv[1:])
