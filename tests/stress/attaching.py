"""attaching.py PYTHON [VISITS]: busy programs outlive any number of visits.

Commands come and go, and some of them, or their collectors, are killed. No program may crash, hang,
see EINTR, lose a signal or have a thread left stopped.
"""

import collections
import contextlib
import os
import random
import signal
import subprocess
import sys
import time
from pathlib import Path

from harness import VMPROF, vmprof, wait_until
from targets import Target, children_of

CHURN = """
import asyncio, os, subprocess, warnings
warnings.filterwarnings("ignore", ".*multi-threaded")
def churn():
    exec("def f(n): return n and f(n - 1)\\nfor _ in range(200): f(50)", {})
async def tasks():
    await asyncio.gather(*(asyncio.sleep(0.001) for _ in range(50)))
def step():
    threads = [threading.Thread(target=churn) for _ in range(4)]
    [thread.start() for thread in threads], [thread.join() for thread in threads]
    asyncio.run(tasks())
    subprocess.run(["true"], check=True)
    assert os.waitpid(os.fork() or os._exit(0), os.WUNTRACED)[1] == 0
"""
CALLS = """
import ctypes, os, select, signal
libc, poller = ctypes.CDLL(None, use_errno=True), select.epoll()
room, handled = ctypes.create_string_buffer(64), []
signal.signal(signal.SIGUSR1, lambda *_: handled.append(1))
def step():
    for _ in range(50):
        signal.raise_signal(signal.SIGUSR1)
        handled.pop()
    assert libc.epoll_wait(poller.fileno(), room, 1, 1) == 0, os.strerror(ctypes.get_errno())
"""
# It answers each line of input between two steps, which shows that it does not hang.
LOOP = """
import select, sys, threading
print("ready", flush=True)
while True:
    step()
    if select.select([0], [], [], 0)[0]:
        if not sys.stdin.readline():
            break
        print("alive", flush=True)
"""
WAYS = ["dump", "attach", "command killed", "collector killed", "command terminated"]


def visit(way, pid):
    """Gives the refusal, if there was one."""
    flags = ["-p", "0.0005", "-o", "out.vmprof", *random.choice([[], ["--children"]])]
    attach = ["attach", *flags, str(pid)]
    # The collector of a killed command may still be writing the last one.
    Path("out.vmprof").unlink(missing_ok=True)
    if way in ("dump", "attach"):
        words = ["dump", pid] if way == "dump" else [*attach, "-d", 0.03]
        return vmprof(*words, status=None, timeout=30).stderr
    command = subprocess.Popen([VMPROF, *attach], stderr=subprocess.DEVNULL)
    time.sleep(random.uniform(0, 0.08))
    if way == "collector killed":
        for collector in children_of(command.pid):
            with contextlib.suppress(ProcessLookupError):
                os.kill(collector, signal.SIGKILL)
    command.send_signal(signal.SIGKILL if way == "command killed" else signal.SIGTERM)
    command.wait(30)
    return ""


python, visits = sys.argv[1], int([*sys.argv, 1000][2])
apps = {
    "churn": Target(python, "-c", CHURN + LOOP),
    "calls": Target(python, "-c", CALLS + LOOP),
    "prepared": Target(VMPROF, "attachable", "--", python, "-c", CHURN + LOOP),
}
ways, refusals = collections.Counter(), collections.Counter()
try:
    for _ in range(visits):
        name, way = random.choice([*apps, "calls"]), random.choice(WAYS)
        ways[way] += 1
        if refusal := visit(way, apps[name].pid):
            refusals[name, way, refusal] += 1
        wait_until(apps[name].is_free)
        assert apps[name].ask("") == "alive", (name, way, apps[name].process.stderr.read())
    for app in apps.values():
        app.finish()
finally:
    for app in apps.values():
        app.kill()
print(f"{visits} visits: {dict(ways)}; {refusals.total()} refused", *refusals.items(), sep="\n")
sys.exit(bool(refusals))
