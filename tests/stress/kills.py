"""kills.py [COUNT]: SIGKILL at random moments leaves a profile that reads, and has nearly all."""

import os
import random
import signal
import statistics
import subprocess
import sys
import time
from pathlib import Path

from harness import CPYTHONS, ENVIRONMENT, Python, report, write_script
from stacks import named_stacks, seconds_in

count = int(sys.argv[1]) if sys.argv[1:] else 1000
script = write_script("""
    import os, threading, time
    from work import spin
    def main():
        child = os.fork()
        while True:
            worker = threading.Thread(target=spin, args=(0.002,))
            worker.start()
            worker.join()
            time.sleep(0.02)
    os.write(1, b"begun")
    main()
""")
chance, pythons = random.Random(1), [Python(path) for path in CPYTHONS.values()]
missing, samples, too_early = [], 0, 0
for kill in range(count):
    python = pythons[kill % len(pythons)]
    Path("out.vmprof").unlink(missing_ok=True)
    command = [*python.recorder("-p", "1e-4"), python.executable, script]
    with subprocess.Popen(
        command, env=ENVIRONMENT, stdout=subprocess.PIPE, start_new_session=True
    ) as process:
        at_start = kill % 4 == 0
        if not at_start:
            process.stdout.read(5)
        start = time.monotonic()
        time.sleep(chance.uniform(0, 0.05 if at_start else 0.6))
        os.killpg(process.pid, signal.SIGKILL)
        lived = time.monotonic() - start
        process.stdout.read()
    if at_start and not Path("out.vmprof").exists():
        too_early += 1
        continue
    summary = report("out.vmprof")
    assert not summary["complete"]
    samples += summary["samples"]
    if not at_start:
        # The main threads of two processes were there.
        missing.append(lived - seconds_in(named_stacks("out.vmprof", "--wall"), "main") / 2)
print(f"{count} kills, {too_early} before there was a file; {samples} samples read")
late = sum(seconds > 0.25 for seconds in missing)
print(f"missing: median {statistics.median(missing):.3f} s, most {max(missing):.3f} s")
print(f"{late} lost over a quarter second")
assert late <= count / 100  # a busy machine can keep the collector waiting
