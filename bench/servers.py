"""Requests a second from real servers on loopback, as a share of what they serve unprofiled.

The servers that are compared run side by side, and take turns at bursts of load. Two that are
alike can differ by a few points for as long as they live, so all are started several times. A peer
samples an idle server too, so each is run by itself, beside an unprofiled one.
"""

import collections
import contextlib
import dataclasses
import functools
import os
import signal
import socket
import statistics
import subprocess
import time
from collections.abc import Iterator, Sequence

from measuring import HERE, Figures, interleaved, print_table, run_parts, show
from profilers import (
    ALWAYS_ON,
    FLOOR,
    KILOHERTZ,
    NOTHING,
    OURS,
    PEERS_OF_TREES,
    THREADED_FLOOR,
    Profiler,
    nothing,
)

from harness import ENVIRONMENT, Python, report
from install_peers import install, peer

CLIENTS = 8
BURST_SECONDS = 0.3
WARM_UP_ROUNDS, ROUNDS = 8, 10
STARTS, PEER_STARTS = 5, 2
REQUEST = b"GET /cart/7 HTTP/1.0\r\nHost: localhost\r\n\r\n"


@dataclasses.dataclass(frozen=True)
class Share:
    mean: float
    standard_error: float

    def __str__(self) -> str:
        return f"{self.mean:.1%} ± {100 * self.standard_error:.1f}"


@dataclasses.dataclass(frozen=True)
class Server:
    name: str
    packages: Sequence[str]
    arguments: str

    def command(self, python: str, port: int) -> list[object]:
        environment = f"{self.packages[0]}-{Python(python).name}"
        install(environment, [["--only-binary=:all:", *self.packages]], python)
        return [peer(environment), "-m", *self.arguments.format(port=port).split()]


GUNICORN = Server(
    "Flask, gunicorn with 4 workers",
    ["flask", "gunicorn"],
    "gunicorn --preload --workers 4 --no-control-socket --bind 127.0.0.1:{port} shop_flask:app",
)
UVICORN = Server(
    "FastAPI, uvicorn with uvloop",
    ["fastapi", "uvicorn", "uvloop", "httptools"],
    "uvicorn --loop uvloop --no-access-log --host 127.0.0.1 --port {port} shop_fastapi:app",
)


def ask(port: int) -> socket.socket:
    line = socket.socket()
    line.settimeout(30)
    line.connect(("127.0.0.1", port))
    line.sendall(REQUEST)
    return line


def read_page(line: socket.socket) -> bytes:
    with line:
        answer = b"".join(iter(lambda: line.recv(1 << 16), b""))
    head, _, page = answer.partition(b"\r\n\r\n")
    assert b" 200 " in head, answer
    return page


def burst(port: int, page: bytes) -> Figures:
    start, served = time.perf_counter(), 0
    waiting = collections.deque(ask(port) for _ in range(CLIENTS))
    while waiting:
        assert read_page(waiting.popleft()) == page
        served += 1
        if time.perf_counter() - start < BURST_SECONDS:
            waiting.append(ask(port))
    return {"rate": served / (time.perf_counter() - start)}


def await_page(port: int, process: subprocess.Popen[bytes]) -> bytes:
    deadline = time.monotonic() + 60
    while process.poll() is None and time.monotonic() < deadline:
        with contextlib.suppress(ConnectionRefusedError):
            return read_page(ask(port))
        time.sleep(0.02)
    raise RuntimeError(f"{process.args} did not start")


def kill_session(session: int) -> None:
    """A peer may have given the server a process group of its own."""
    groups = set()
    for name in filter(str.isdigit, os.listdir("/proc")):
        with contextlib.suppress(ProcessLookupError):
            if os.getsid(int(name)) == session:
                groups.add(os.getpgid(int(name)))
    for group in groups:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(group, signal.SIGKILL)


@contextlib.contextmanager
def serving(server: Server, profiler: Profiler, period: float) -> Iterator[tuple[int, bytes]]:
    """Gives its port, and the page that it serves."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    process = subprocess.Popen(
        profiler.command(*server.command(profiler.python, port), period=period),
        env={**ENVIRONMENT, "PYTHONPATH": str(HERE / "programs"), "PYTHONHASHSEED": "0"},
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    )
    try:
        yield port, await_page(port, process)
    finally:
        if not profiler.by_wall_clock:
            process.terminate()
            with contextlib.suppress(subprocess.TimeoutExpired):
                process.wait(10)
        kill_session(process.pid)
        process.wait()


def shares_of_one_start(server: Server, ways: Sequence[tuple[Profiler, float]]) -> list[float]:
    with contextlib.ExitStack() as stack:
        ports, pages = zip(*(stack.enter_context(serving(server, *w)) for w in ways), strict=True)
        bursts = {port: functools.partial(burst, port, pages[0]) for port in ports}
        interleaved(bursts, WARM_UP_ROUNDS)
        plain, *others = (figures["rate"] for figures in interleaved(bursts, ROUNDS).values())
    return [rate / plain for rate in others]


def shares(server: Server, ways: Sequence[tuple[Profiler, float]], starts: int) -> list[Share]:
    """The throughput of each way after the first, as a share of the first's."""
    found = zip(*(shares_of_one_start(server, ways) for _ in range(starts)), strict=True)
    return [Share(statistics.mean(each), statistics.stdev(each) / starts**0.5) for each in found]


def compare(server: Server) -> None:
    slow = dataclasses.replace(OURS, name=f"{OURS.name}, 99 Hz")
    ways = [(profiler, KILOHERTZ) for profiler in (NOTHING, FLOOR, THREADED_FLOOR, OURS)]
    ways += [(THREADED_FLOOR, ALWAYS_ON), (slow, ALWAYS_ON)]
    floor, threaded, ours, slow_threaded, slow_ours = shares(server, ways, STARTS)
    rows = [
        (server.name, "1 kHz", "99 Hz"),
        (FLOOR.name, str(floor), ""),
        (THREADED_FLOOR.name, str(threaded), str(slow_threaded)),
        (OURS.name, str(ours), str(slow_ours)),
    ]
    for other in PEERS_OF_TREES:
        try:
            ways = [(nothing(other.python), KILOHERTZ), (other, KILOHERTZ)]
            rows.append((other.name, str(shares(server, ways, PEER_STARTS)[0]), ""))
        except (subprocess.CalledProcessError, RuntimeError, OSError) as error:
            print(f"{other.name} could not run this server: {error}")
    print_table(rows)
    points = 100 * (floor.mean - ours.mean)
    show("below the floor, at 1 kHz", f"{points:.1f} points", "1 point", points <= 1)
    show("below unprofiled, at 99 Hz", f"{1 - slow_ours.mean:.1%}", "1%", slow_ours.mean > 0.99)
    summary = report(OURS.output)
    show("rate, when 1 kHz is asked", f"{summary['rate_hz']:.0f} Hz")
    accounted = summary["cpu_seconds"] / summary["os_cpu_seconds"]
    show("CPU time accounted for, at 1 kHz", f"{accounted:.1%}", "95%", accounted >= 0.95)
    print()


def gunicorn() -> None:
    compare(GUNICORN)


def uvicorn() -> None:
    compare(UVICORN)


if __name__ == "__main__":
    run_parts(gunicorn, uvicorn)
