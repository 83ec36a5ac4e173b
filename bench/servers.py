"""What profilers cost saturated servers on loopback, by the method of twins in turns.py.

The server has one core to itself. The client, which needs far less, shares the profiler's.
"""

import collections
import contextlib
import dataclasses
import os
import socket
import subprocess
import time
from collections.abc import Iterator, Sequence

import psutil
import twins
from measuring import HERE, print_table, scratch_folder
from profilers import nothing, spy
from running import PROFILER_CORE, Run, running
from turns import HEADINGS, Cost, Pair, Subject, Twin, median_costs, parse_arguments

from harness import ENVIRONMENT, Python
from install_peers import install, peer

CLIENTS = 8
# A turn begins and ends with idle clients, and is long enough for that not to matter.
TURN_SECONDS = 0.1
REQUEST = b"GET /cart/7 HTTP/1.0\r\nHost: localhost\r\n\r\n"
SUBJECTS = {name: twins.SUBJECTS[name] for name in ("plain", "default", "1khz", "floor")}
SUBJECTS["py-spy"] = Subject(spy("py-spy", "--subprocesses"))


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
SERVERS = {"gunicorn": GUNICORN, "uvicorn": UVICORN}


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


def time_requests(port: int, page: bytes, count: int) -> float:
    start = time.perf_counter()
    waiting: collections.deque[socket.socket] = collections.deque()
    for number in range(count + CLIENTS):
        if number >= CLIENTS:
            assert read_page(waiting.popleft()) == page
        if number < count:
            waiting.append(ask(port))
    return time.perf_counter() - start


def await_page(port: int, process: subprocess.Popen[bytes]) -> bytes:
    deadline = time.monotonic() + 60
    while process.poll() is None and time.monotonic() < deadline:
        with contextlib.suppress(ConnectionRefusedError):
            return read_page(ask(port))
        time.sleep(0.02)
    raise RuntimeError(f"{process.args} did not start")


def listener(run: Run, port: int) -> psutil.Process:
    """The server's first process, from which any workers have inherited the socket."""
    return next(
        process
        for process in run.processes()
        if any(connection.laddr.port == port for connection in process.net_connections())
    )


@contextlib.contextmanager
def serving(server: Server, subject: Subject) -> Iterator[Twin]:
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    profiler = subject.profiler
    profiler.output.unlink(missing_ok=True)
    with running() as run:
        command = run.start(
            *profiler.command(*server.command(profiler.python, port), period=subject.period),
            env={**ENVIRONMENT, "PYTHONPATH": str(HERE / "programs"), "PYTHONHASHSEED": "0"},
            stderr=subprocess.DEVNULL,
        )
        page = await_page(port, command)
        first = listener(run, port)
        run.separate_cores(first.pid)
        yield Twin(run, first.pid, lambda _kind, _first, count: time_requests(port, page, count))
        first.terminate()
        run.wait()
    assert not profiler.read_stacks or profiler.recording().samples, "nothing was recorded"


def measure(kind: str, subject: Subject, pairs: int) -> dict[str, Cost]:
    unprofiled = Subject(nothing(subject.profiler.python))
    with serving(SERVERS[kind], unprofiled) as plain, serving(SERVERS[kind], subject) as profiled:
        return Pair(plain, profiled, TURN_SECONDS).costs([kind], subject.warm_up_seconds, pairs)


def main() -> None:
    arguments = parse_arguments(
        __doc__, SUBJECTS, SERVERS, subjects=["plain", "default"], pairs=40, starts=3
    )
    os.sched_setaffinity(0, [PROFILER_CORE])
    for kind in arguments.kinds:
        rows = [[SERVERS[kind].name, *HEADINGS, "least", "most"]]
        for name in arguments.subjects:
            starts = [
                measure(kind, SUBJECTS[name], arguments.pairs) for _ in range(arguments.starts)
            ]
            totals = [costs[kind].total for costs in starts]
            extremes = f"{min(totals):+.2%}", f"{max(totals):+.2%}"
            rows.append([name, *median_costs(starts)[kind].cells(), *extremes])
        print_table(rows)
        print()


if __name__ == "__main__":
    with scratch_folder():
        main()
