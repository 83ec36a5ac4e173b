"""What idle threads, suspended tasks, a busy event loop, labels and timed requests cost."""

import subprocess
import tempfile
import textwrap
import time
from pathlib import Path

from measuring import print_table, run_parts
from profilers import OURS
from running import running

from harness import CPYTHONS, DEFAULT_PYTHON, Python

SECONDS = 3
PRELUDE = """
import asyncio, os, threading

async def forever(work):
    while True:
        await work()

async def beside(*coroutines):
    tasks = list(map(asyncio.create_task, coroutines))
    print(os.getpid(), flush=True)
    await asyncio.Event().wait()

def idle_tasks():
    event = asyncio.Event()
    return (forever(event.wait) for _ in range(10_000))

def request():
    return asyncio.create_task(handle())

async def handle():
    await asyncio.sleep(0)
    sum(range(300))
"""
LOADS = {
    "an idle loop": "asyncio.run(beside())",
    "1,000 idle threads": """
        event = threading.Event()
        for _ in range(1000):
            threading.Thread(target=event.wait).start()
        asyncio.run(beside())""",
    "1,000 threads at a held lock": """
        lock = threading.Lock()
        with lock:
            for _ in range(1000):
                threading.Thread(target=lambda: lock.acquire()).start()
            asyncio.run(beside())""",
    "10,000 suspended tasks": "asyncio.run(beside(*idle_tasks()))",
    "those and a 100 Hz heartbeat": (
        "asyncio.run(beside(*idle_tasks(), forever(lambda: asyncio.sleep(0.01))))"
    ),
    "a busy loop, 100 clients": ("asyncio.run(beside(*(forever(request) for _ in range(100))))"),
}
LABELS = """
import time, vmprof

def best(function):
    times = []
    for _ in range(200):
        start = time.perf_counter_ns()
        function()
        times.append((time.perf_counter_ns() - start) / 1000)
    return min(times)

def empty():
    for _ in range(1000):
        pass

def fresh():
    for _ in range(1000):
        with vmprof.labels(route="/cart"):
            pass

def kept(labels=vmprof.labels(route="/cart")):
    for _ in range(1000):
        with labels:
            pass

print(best(fresh) - best(empty), best(kept) - best(empty))
"""
# Frameworks that do nothing, with the methods that we hook, so that only the hooks take time.
FRAMEWORKS = {
    "django/core/handlers/base.py": """
        class BaseHandler:
            route = "items/<int:id>"
            def resolve_request(self, request): return self""",
    "django/core/handlers/wsgi.py": """
        from .base import BaseHandler
        class WSGIHandler(BaseHandler):
            streaming = False
            def __call__(self, environ, start_response): return self.resolve_request(None)
            def __iter__(self): return iter([b""])
            def close(self): pass""",
    "flask/ctx.py": """
        class RequestContext:
            rule = "/items/<id>"
            def __init__(self): self.request = self.url_rule = self
            def match_request(self): pass""",
    "flask/app.py": """
        from .ctx import RequestContext
        class Flask(RequestContext):
            def __call__(self, environ, start_response): return self.match_request() or self
            def __iter__(self): return iter([b""])
            def close(self): pass""",
    "starlette/routing.py": """
        class Route:
            path = "/items/{id}"
            async def handle(self, scope, receive, send):
                await send({"type": "http.response.start"})
                await send({"type": "http.response.body"})""",
    "starlette/applications.py": """
        from .routing import Route
        class Starlette(Route):
            async def __call__(self, scope, receive, send):
                await self.handle(scope, receive, send)""",
}
REQUESTS = """
import time
from django.core.handlers.wsgi import WSGIHandler
from flask.app import Flask
from starlette.applications import Starlette

async def send(message):
    pass

def serve_wsgi(app):
    body = app({}, None)
    for _ in body:
        pass
    body.close()

def serve_asgi(app):
    for _ in app({"type": "http"}, None, send).__await__():
        pass

for serve, app in (serve_wsgi, WSGIHandler()), (serve_wsgi, Flask()), (serve_asgi, Starlette()):
    times = []
    for _ in range(60):
        time.sleep(0.002)
        start = time.thread_time_ns()
        for _ in range(1000):
            serve(app)
        times.append((time.thread_time_ns() - start) / 1e6)
    print(sorted(times)[30])
"""


def loads() -> None:
    rows = [("", "collector", "first second")]
    for name, source in LOADS.items():
        program = [DEFAULT_PYTHON, "-c", PRELUDE + textwrap.dedent(source)]
        with running() as run:
            command = run.start(*OURS.command(*program, period=None), stdout=subprocess.PIPE)
            pid = int(command.stdout.readline())
            time.sleep(1)
            run.find_profiler(pid)
            first, start = run.profiler_seconds(), time.monotonic()
            time.sleep(SECONDS)
            share = (run.profiler_seconds() - first) / (time.monotonic() - start)
        rows.append((name, f"{share:.2%}", f"{first * 1000:.0f} ms"))
    print_table(rows)


def labels() -> None:
    rows = [("labels: enter and leave", "made anew", "kept")]
    for name, executable in CPYTHONS.items():
        times = Python(executable).record("-c", LABELS).stdout.split()
        rows.append((name, *(f"{float(ns):.0f} ns" for ns in times)))
    print_table(rows)


def requests() -> None:
    rows = [("--requests: added to each", "Django", "Flask", "Starlette")]
    with tempfile.TemporaryDirectory() as folder:
        for path, source in FRAMEWORKS.items():
            Path(folder, path).parent.mkdir(parents=True, exist_ok=True)
            Path(folder, path).write_text(textwrap.dedent(source))
        for name, executable in CPYTHONS.items():
            plain, timed = (
                Python(executable).record("-Sc", REQUESTS, flags=flags, cwd=folder).stdout.split()
                for flags in ([], ["--requests"])
            )
            added = (float(b) - float(a) for a, b in zip(plain, timed, strict=True))
            rows.append((name, *(f"{microseconds:.1f} µs" for microseconds in added)))
    print_table(rows)


if __name__ == "__main__":
    run_parts(loads, labels, requests)
