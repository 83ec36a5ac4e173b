"""attached_stacks.py PYTHON [SAMPLES]: of so many samples from outside, none is impossible."""

import json
import sys
import time

from harness import report, vmprof
from stacks import impossible_stacks
from targets import Target

PROGRAM = """
import call_graph, json
print("ready")
print(json.dumps(call_graph.trace_stacks()))
call_graph.main("run", 1e6)
"""

wanted = int([*sys.argv, 100_000][2])
app = Target(sys.argv[1], "-uc", PROGRAM)
samples, lost, impossible = 0, 0, {}
try:
    possible = json.loads(app.process.stdout.readline())
    time.sleep(0.5)
    while samples < wanted:
        vmprof("attach", "-d", 10, "-p", 0.0005, "-o", "out.vmprof", app.pid)
        summary = report("out.vmprof")
        samples, lost = samples + summary["samples"], lost + summary["lost"]
        impossible |= impossible_stacks("out.vmprof", possible)[0]
finally:
    app.kill()
print(
    f"{len(impossible)} impossible stacks in {samples} samples, {lost} lost", *impossible, sep="\n"
)
sys.exit(bool(impossible))
