"""soak.py [SECONDS]: records a server whose threads, processes and code come and go."""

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
command = [*Python(DEFAULT_PYTHON).recorder(), DEFAULT_PYTHON, server, str(seconds)]
with subprocess.Popen(command, env=ENVIRONMENT, stdout=subprocess.PIPE) as process:
    pid, history = int(process.stdout.readline()), []
    for _ in range(LOOKS):
        time.sleep(seconds / (LOOKS + 2))
        history.append(footprint(pid))
        print(history[-1], file=sys.stderr)
    requests = int(process.stdout.readline())
assert process.returncode == 0
summary = report("out.vmprof")
print(f"{requests} requests, {os.path.getsize('out.vmprof')} bytes")
print({key: summary[key] for key in ("samples", "lost", "cpu_seconds", "os_cpu_seconds")})
assert summary["complete"]
assert_flat(history)
