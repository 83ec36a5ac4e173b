"""Running programs for attach, dump and top to be pointed at."""

import contextlib
import os
import re
import signal
import subprocess
import time
from pathlib import Path

import pytest

from harness import ENVIRONMENT, POSIX, QEMU, VMPROF, WINDOWS, report, run, wait_until

needs_linux = pytest.mark.skipif(bool(WINDOWS or POSIX or QEMU), reason="needs Linux itself")
needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="needs root")
WITHOUT_VMPROF = {"PYTHONPATH": ""}
NOBODY = 65534

# Each line of input is evaluated and answered, by a thread that otherwise sleeps.
ANSWERING = """
import os, sys, threading, time
def answer():
    for line in sys.stdin:
        print(repr(eval(line)), flush=True)
    os._exit(0)
threading.Thread(target=answer, daemon=True).start()
"""
BUSY = f"""{ANSWERING}
def spin():
    print("ready", flush=True)
    while True:
        sum(range(1000))
spin()
"""
STUCK = """
import asyncio, os, threading, time
first, second, both = threading.Lock(), threading.Lock(), threading.Barrier(2)
def pay():
    with first:
        both.wait()
        with second:
            pass
def refund():
    with second:
        both.wait()
        with first:
            pass
async def fetch():
    await asyncio.Event().wait()
async def serve():
    await fetch()
async def größe():
    tasks = [asyncio.create_task(serve()) for _ in range(300)]
    await asyncio.Event().wait()
threading.Thread(target=pay, name="payer", daemon=True).start()
threading.Thread(target=refund, name="refunder", daemon=True).start()
threading.Thread(target=asyncio.run, args=[größe()], daemon=True).start()
print("ready", flush=True)
print(os.read(0, 10))
"""


def children_of(pid):
    return [int(word) for word in Path(f"/proc/{pid}/task/{pid}/children").read_text().split()]


def cpu_seconds_of(pid):
    return int(Path(f"/proc/{pid}/schedstat").read_text().split()[0]) / 1e9


class Target:
    """A program that has printed "ready"."""

    def __init__(self, *command, env=None, **options):
        self.process = subprocess.Popen(
            [str(word) for word in command],
            **dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE),
            text=True,
            env={**ENVIRONMENT, **(env or {})},
            start_new_session=True,
            **options,
        )
        self.pid = self.process.pid
        self.folder = Path(f"/proc/{self.pid}")
        assert self.process.stdout.readline() == "ready\n", self.process.stderr.read()

    def ask(self, expression):
        print(expression, file=self.process.stdin, flush=True)
        return self.process.stdout.readline().strip()

    def of_threads(self, file):
        while True:
            with contextlib.suppress(OSError):  # one has just ended
                return [(task / file).read_text() for task in sorted(self.folder.glob("task/*"))]

    def states(self):
        return {stat.rpartition(") ")[2][0] for stat in self.of_threads("stat")}

    def is_free(self):
        traced = any("\nTracerPid:\t0\n" not in status for status in self.of_threads("status"))
        return not traced and not self.states() & {"t", "T"}

    def traces(self):
        signals = re.findall(r"^Sig(?:Cgt|Ign).*", (self.folder / "status").read_text(), re.M)
        return self.of_threads("comm"), os.listdir(self.folder / "fd"), signals

    def wakings(self):
        return [re.findall(r".*ctxt_switches.*", status) for status in self.of_threads("status")]

    def settle(self):
        def stands_still():
            before = self.wakings()
            time.sleep(0.1)
            return self.wakings() == before and self.states() <= {"S", "Z"}

        wait_until(stands_still)

    def finish(self, last_input=""):
        output, errors = self.process.communicate(last_input, timeout=60)
        assert (self.process.returncode, errors) == (0, "")
        return output

    def kill(self):
        with contextlib.suppress(ProcessLookupError):
            os.killpg(self.pid, signal.SIGKILL)
        self.process.wait()


class Attach:
    """`vmprof attach`, from the moment that it has written something until Ctrl-C."""

    def __init__(self, *arguments, output="out.vmprof"):
        Path(output).unlink(missing_ok=True)
        command = [VMPROF, "attach", "-o", output, *map(str, arguments)]
        self.process = subprocess.Popen(command, env=ENVIRONMENT, stderr=subprocess.PIPE, text=True)
        self.output = Path(output)

    def __enter__(self):
        wait_until(lambda: self.process.poll() is not None or self.size())
        assert self.process.returncode is None, self.process.stderr.read()
        return self

    def __exit__(self, *exception):
        if self.process.poll() is None:
            self.process.send_signal(signal.SIGINT)
            assert self.wait() == (0, "")

    def size(self):
        return self.output.stat().st_size if self.output.exists() else 0

    def wait(self):
        errors = self.process.communicate(timeout=60)[1]
        return self.process.returncode, errors


def attach_for(cpu_seconds, pid, *flags):
    """Goes by the main thread's CPU time, so that a busy machine gives as many samples."""
    with Attach(*flags, pid):
        let_run(cpu_seconds, pid)


def let_run(cpu_seconds, pid):
    end = cpu_seconds_of(pid) + cpu_seconds
    wait_until(lambda: cpu_seconds_of(pid) > end)


def share_of(name, profile="out.vmprof"):
    summary = report(profile, "--limit", 1000)
    assert summary["complete"]
    rows = [row for row in summary["functions"] if row["name"] == name]
    return sum(row["total_seconds"] for row in rows) / summary["cpu_seconds"]


def block_with(dump, text):
    blocks = [block for block in dump.split("\n\n") if text in block and "Deadlock" not in block]
    assert len(blocks) == 1, dump
    return blocks[0]


def check_stuck(dump):
    assert 'thread "payer" waits in pay (app.py:7) for a lock that thread "refunder" holds' in dump
    assert "waiting for a lock" in block_with(dump, "pay (app.py:7)   with second:")
    assert 'Thread "refunder"' in block_with(dump, "refund (app.py:12)   with first:")
    assert re.match(r"The main thread \[\d+\]: blocked", block_with(dump, "print(os.read(0, 10))"))
    tasks = block_with(dump, "fetch (app.py:15)")
    assert tasks.startswith("300 tasks: suspended") and "serve (app.py:17)" in tasks
    assert block_with(dump, "größe (app.py:20)").startswith("1 task: suspended")


def need_namespaces():
    if run("unshare", "-Urmpf", "--mount-proc", "true", status=None).returncode:
        pytest.skip("no user namespaces here")
