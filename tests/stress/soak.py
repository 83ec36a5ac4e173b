"""soak.py [SECONDS]: records a server whose threads, processes and code come and go.

The server grows by itself, so what counts is the difference from a twin that is not recorded.
"""

import os
import subprocess
import sys
import time
from pathlib import Path

from footprint import assert_flat, footprint

from harness import DEFAULT_PYTHON, ENVIRONMENT, Python, report

LOOKS = 120
seconds = float(sys.argv[1]) if sys.argv[1:] else 1800
server = Path(__file__).with_name("churning_server.py")
command = [DEFAULT_PYTHON, server, str(seconds)]
options = {"env": ENVIRONMENT, "stdout": subprocess.PIPE}
with (
    subprocess.Popen([*Python(DEFAULT_PYTHON).recorder(), *command], **options) as process,
    subprocess.Popen(command, **options) as twin,
):
    pids, history = [int(each.stdout.readline()) for each in (process, twin)], []
    for _ in range(LOOKS):
        time.sleep(seconds / (LOOKS + 2))
        recorded, plain = map(footprint, pids)
        print(recorded, plain, file=sys.stderr)
        history.append({key: recorded[key] - plain[key] for key in recorded})
    requests = int(process.stdout.readline())
    twin.stdout.read()
assert process.returncode == 0
summary = report("out.vmprof")
print(f"{requests} requests, {os.path.getsize('out.vmprof')} bytes")
print({key: summary[key] for key in ("samples", "lost", "cpu_seconds", "os_cpu_seconds")})
assert summary["complete"]
assert_flat(history)
