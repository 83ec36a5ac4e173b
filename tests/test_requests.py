"""`record --requests` on real frameworks under real servers, and the middleware."""

import gzip
import http.client
import socket
import subprocess
import sys
import time
from pathlib import Path

import pytest

from chance import about
from harness import ENVIRONMENT, PROGRAMS, VMPROF, Python, report, vmprof, write_script
from interpreters import SERIES

PAUSE = 0.2
GUNICORN = ["gunicorn", "--threads", "2", "--bind", "fd://{fd}"]
UVICORN = ["uvicorn", "--fd", "{fd}"]


def get(connection, path):
    """The status, the body, and how long the client waited."""
    start = time.monotonic()
    connection.request("GET", path, headers={"X-Token": "hunter2"})
    response = connection.getresponse()
    return response.status, response.read().decode(), time.monotonic() - start


def serve(server, app, paths):
    """Records a server in which nothing of ours is installed, while it answers the paths."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        command = [word.format(fd=listener.fileno()) for word in server]
        process = subprocess.Popen(
            [VMPROF, "record", "--requests", "--", sys.executable, "-m", *command, app],
            pass_fds=[listener.fileno()],
            env={**ENVIRONMENT, "PYTHONPATH": str(PROGRAMS / "web")},
            stderr=subprocess.PIPE,
            text=True,
        )
        try:
            connection = http.client.HTTPConnection(*listener.getsockname(), timeout=60)
            answers = {path: get(connection, path) for path in paths}
            connection.close()
        finally:
            process.terminate()
            log = process.communicate(timeout=60)[1]
    assert "vmprof:" not in log
    return answers


def routes_of(profile="profile.vmprof", *flags):
    return {row["route"]: row for row in report(profile, *flags)["routes"]}


@pytest.mark.parametrize(
    ("server", "app", "item"),
    [
        (GUNICORN, "with_flask:app", "/shop/items/<name>"),
        (GUNICORN, "with_django:app", "/shop/items/<name>"),
        (UVICORN, "with_django:asgi", "/shop/items/<name>"),
        (UVICORN, "with_fastapi:app", "/shop/items/{name}"),
    ],
    ids=["flask", "django-wsgi", "django-asgi", "fastapi"],
)
def test_an_unchanged_application_is_timed_route_by_route(server, app, item):
    items = [f"/shop/items/hunter2{n}?key=hunter2" for n in range(3)]
    answers = serve(server, app, ["/hunter2", *items, "/pool", "/stream", "/fail"])
    assert answers[items[0]][:2] == (200, "queried")
    assert answers["/stream"][:2] == (200, "first second")
    assert (answers["/hunter2"][0], answers["/fail"][0]) == (404, 500)

    routes = routes_of()
    counts = {route: row["count"] for route, row in routes.items()}
    assert counts == {item: 3, "/pool": 1, "/stream": 1, "/fail": 1, "[unmatched]": 1}
    row = routes[item]
    assert PAUSE <= row["p50_seconds"] <= row["p95_seconds"] == row["max_seconds"]
    # A server can lose its CPU between a response's last byte and the end of its request.
    assert 3 * PAUSE <= row["wall_seconds"] <= sum(answers[path][2] for path in items) + PAUSE
    assert row["cpu_seconds"] < PAUSE
    assert "query" in [line["name"] for line in row["lines"] if line["state"] == "blocked"]
    assert routes["/pool"]["cpu_seconds"] == about(PAUSE)
    assert "compute" in [line["name"] for line in routes["/pool"]["lines"]]
    assert routes["/stream"]["wall_seconds"] >= PAUSE

    # On a busy machine, any route may have taken longest.
    finding = next(f for f in report("profile.vmprof")["findings"] if f["id"] == "route")
    assert finding["text"].startswith(f"The route {next(iter(routes))} takes")
    vmprof("convert", "--wall", "profile.vmprof", "-o", "all.pb.gz")
    texts = gzip.decompress(Path("all.pb.gz").read_bytes())
    assert item.encode() in texts
    assert not any(word in texts for word in (b"hunter2", b"X-Token"))


def test_an_async_endpoint_is_blamed_and_not_its_middleware_or_background_task():
    paths = [f"/users/{name}/fetch" for name in "abcd"]
    answers = serve(UVICORN, "with_fastapi:app", ["/", *paths])
    row = routes_of()["/users/{user}/fetch"]
    assert row["count"] == len(paths)
    assert row["wall_seconds"] <= sum(answers[path][2] for path in paths) + PAUSE
    assert (row["lines"][0]["name"], row["lines"][0]["state"]) == ("fetch", "awaiting")


BY_HAND = """
    import asyncio, sys, time, vmprof

    def authenticate():
        time.sleep(0.7)

    def wsgi(environ, start_response):
        if environ["PATH_INFO"] == "/slow":
            authenticate()
        environ["pattern"] = environ["PATH_INFO"]
        if environ["PATH_INFO"] == "/fail":
            raise failure
        return environ["body"]

    async def asgi(scope, receive, send):
        await asyncio.sleep(scope["pause"])
        await send({"type": "http.response.body"})

    wsgi = vmprof.WSGIMiddleware(wsgi, route=lambda environ: environ["pattern"])
    asgi = vmprof.ASGIMiddleware(asgi, route=lambda scope: "/async")
    failure = LookupError()
"""


def test_the_middleware_passes_bodies_and_errors_on_unchanged(python):
    checks = """
    import io, wsgiref.util
    def call(path, body=None):
        environ = {"PATH_INFO": path, "body": body, "wsgi.file_wrapper": wsgiref.util.FileWrapper}
        return wsgi(environ, None)

    for body in [b"whole"], wsgiref.util.FileWrapper(io.BytesIO()):
        assert call("/whole", body) is body
    try:
        call("/fail")
    except LookupError as error:
        events = [error is failure]
    def chunks():
        try:
            events.append("began")
            yield b"one"
            yield b"two"
        finally:
            events.append("closed")
    never_closed = call("/left", chunks())
    body = call("/cut", chunks())
    events.append("returned")
    events.append(next(iter(body)))
    body.close()
    assert events == [True, "returned", "began", b"one", "closed"], events
    """
    python.record(write_script(BY_HAND + checks))
    counts = {route: row["count"] for route, row in routes_of("out.vmprof").items()}
    assert counts == {"/whole": 2, "/fail": 1, "/cut": 1}


def test_the_slowest_requests_each_have_their_own_time(python):
    traffic = """
    async def send(message):
        pass
    async def main():
        pauses = [0.001] * 19 + [1.5]
        await asyncio.gather(*(asgi({"type": "http", "pause": p}, None, send) for p in pauses))
    with vmprof.labels(tenant="a"):
        wsgi({"PATH_INFO": "/slow", "body": []}, None)
    asyncio.run(main())
    """
    python.record(write_script(BY_HAND + traffic))
    first, second = report("out.vmprof", "--slowest", "2")["slowest"]
    assert (first["route"], first["lines"][0]["name"]) == ("/async", "asgi")
    assert (second["route"], second["lines"][0]["name"]) == ("/slow", "authenticate")
    assert 0.15 < second["lines"][0]["seconds"] <= second["wall_seconds"]
    row = routes_of("out.vmprof")["/async"]
    assert row["p95_seconds"] < 1.5 <= row["max_seconds"] == first["wall_seconds"]
    text = vmprof("report", "--slowest", "2", "out.vmprof").stdout
    assert text.index("/async took") < text.index("/slow took") < text.index("authenticate")

    # The route was not yet known while that function ran.
    selected = report("out.vmprof", "--wall", "--label", "route=/slow", "--label", "tenant=a")
    assert [row["route"] for row in selected["routes"]] == ["/slow"]
    assert selected["lines"][0]["name"] == "authenticate"
    vmprof("convert", "out.vmprof", "-o", "copy.vmprof")
    assert routes_of("copy.vmprof")["/async"]["count"] == 20


def test_requests_leave_no_memory_behind(python):
    traffic = """
    def serve(count):
        for n in range(count):
            wsgi({"PATH_INFO": "/", "body": []}, None)
            if n % 2000 == 0:
                time.sleep(0.01)
        return sys.getallocatedblocks()
    assert -serve(100) + serve(10000) < 100
    """
    python.record(write_script(BY_HAND + traffic))
    assert routes_of("out.vmprof")["/"]["count"] == 10100


@pytest.mark.parametrize("name", sorted(SERIES))
def test_every_series_times_requests_without_our_package(name):
    Path("flask").mkdir()
    write_script("class Flask:\n def __call__(self, environ, start): return []", "flask/app.py")
    program = "import flask.app as m; m.Flask()({}, None); print(type(m.__loader__).__name__)"
    result = Python(SERIES[name]).record("-E", "-c", program, flags=["--requests"])
    assert (result.stdout, result.stderr) == ("SourceFileLoader\n", "")
    assert routes_of("out.vmprof")["[unmatched]"]["count"] == 1


def test_a_profile_without_requests_says_how_to_get_them(python):
    python.record("-c", "pass")
    assert "record --requests" in vmprof("report", "--slowest", "3", "out.vmprof").stdout
    refused = vmprof("record", "--requests", "--classic", "-o", "a.prof", "--", "true", status=2)
    assert "cannot hold requests" in refused.stderr
