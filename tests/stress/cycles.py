"""cycles.py [COUNT]: starts and stops recording, beside a second thread, in both formats."""

import subprocess
import sys

from footprint import assert_flat, footprint

from harness import DEFAULT_PYTHON, ENVIRONMENT, report, write_script

LOOKS = 100
count = int(sys.argv[1]) if sys.argv[1:] else 100_000
script = write_script(f"""
    import os, threading, time, vmprof
    def beside():
        while True:
            time.sleep(0.01)
    threading.Thread(target=beside, daemon=True).start()
    for cycle in range(1, {count} + 1):
        with vmprof.record("out.prof" if cycle % 10 == 1 else "out.vmprof"):
            sum(range(300_000 if cycle % 100 < 2 else 100))
        if cycle % {count // LOOKS} == 0:
            input("\\n")
""")
history, pipe = [], subprocess.PIPE
with subprocess.Popen([DEFAULT_PYTHON, script], env=ENVIRONMENT, stdin=pipe, stdout=pipe) as child:
    for _ in child.stdout:
        history.append(footprint(child.pid))
        print(history[-1], file=sys.stderr)
        child.stdin.write(b"\n")
        child.stdin.flush()
assert (child.returncode, len(history)) == (0, LOOKS)
assert report("out.vmprof")["complete"]
print(count, "cycles")
assert_flat(history)
