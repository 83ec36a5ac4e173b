"""attaching.py PYTHON [SECONDS]: a restless program outlives any number of visits.

It starts threads and children, and makes and drops code, while commands come, go and are killed.
"""

import random
import subprocess
import sys
import time

from harness import ENVIRONMENT, VMPROF, Python, vmprof

PROGRAM = """
import asyncio, os, subprocess, sys, threading, time, warnings
warnings.simplefilter("ignore")
def churn():
    exec("def f(n): return n and f(n - 1)\\nfor _ in range(200): f(50)", {})
async def tasks():
    await asyncio.gather(*(asyncio.sleep(0.001) for _ in range(50)))
def work():
    while True:
        threads = [threading.Thread(target=churn) for _ in range(4)]
        [thread.start() for thread in threads], [thread.join() for thread in threads]
        asyncio.run(tasks())
        subprocess.run(["true"], check=True)
        assert os.waitpid(os.fork() or os._exit(0), 0)[1] == 0
threading.Thread(target=work, daemon=True).start()
print(flush=True)
sys.stdin.read()
"""

python, end = Python(sys.argv[1]), time.monotonic() + float([*sys.argv, 30][2])
prepared = [] if python.version >= (3, 14) else [VMPROF, "attachable", "--"]
program = subprocess.Popen(
    [*prepared, python.executable, "-c", PROGRAM],
    **dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE),
    env=ENVIRONMENT,
)
program.stdout.readline()
visits, refusals = 0, []
while time.monotonic() < end and program.poll() is None:
    for command in ["dump"], ["attach", "-d", 0.01]:
        result = vmprof(*command, program.pid, status=None)
        refusals += [result.stderr] if result.returncode else []
    doomed = subprocess.Popen([VMPROF, "attach", str(program.pid)], stderr=subprocess.DEVNULL)
    time.sleep(random.uniform(0, 0.4))
    random.choice([doomed.kill, doomed.terminate])()
    doomed.wait()
    visits += 3
errors = program.communicate(timeout=30)[1].decode()
print(f"{visits} visits, {len(refusals)} refused, status {program.returncode}", *refusals, errors)
sys.exit(bool(program.returncode or errors or refusals))
