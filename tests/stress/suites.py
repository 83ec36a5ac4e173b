"""suites.py PYTHON [SUITE...]: other people's tests give the same results when recorded.

A suite is one of CPython's regression tests, for which PYTHON needs the `test` package, or a
package of numpy, for which it needs numpy, pytest and hypothesis. Those that need a network are
skipped by their own runners.
"""

import sys
from pathlib import Path
from xml.etree import ElementTree

from harness import Python, report, run

CPYTHON = """threading thread threading_local signal subprocess os posix gc generators coroutines
    faulthandler ctypes fork1 wait4 sys code exceptions asyncio multiprocessing_fork
    multiprocessing_spawn mmap tracemalloc"""
# What the test sees, that it cannot see in a plain run.
EXPECTED = {"test_debugmallocstats": "CPython prints less of a hooked allocator, as with --heap"}


def outcomes(suite, name, *recorder):
    results = Path(f"{suite}.{name}.xml")
    if suite.startswith("numpy"):
        runner = ["pytest", "-q", "-m", "not slow", "-p", "no:cacheprovider", "--pyargs", suite]
    else:
        runner = ["test", "-v", "--timeout=900", suite]
    command = [*recorder, python.executable, "-m", *runner, f"--junit-xml={results.resolve()}"]
    result = run(*command, status=None, timeout=1200, input="", env={"PYTHONPATH": ""})
    results.with_suffix(".log").write_text(result.stdout + result.stderr, errors="replace")
    return {
        ".".join(filter(None, [case.get("classname"), case.get("name")])): next(
            (part.tag for part in case if part.tag in ("skipped", "failure", "error")), "passed"
        )
        for case in ElementTree.parse(results).iter("testcase")
    }


python = Python(sys.argv[1])
unexpected = 0
for suite in sys.argv[2:] or [f"test_{name}" for name in CPYTHON.split()]:
    profile = Path(f"{suite}.vmprof").resolve()
    plain = outcomes(suite, "plain")
    recorded = outcomes(suite, "recorded", *python.recorder(output=profile))
    passed, summary = list(recorded.values()).count("passed"), report(profile)
    print(f"{suite}: {len(plain)} tests, {passed} pass, {summary['samples']} samples", flush=True)
    for test in sorted(plain.keys() | recorded.keys()):
        if plain.get(test) != recorded.get(test):
            reason = EXPECTED.get(test.rpartition(".")[2])
            print(f"  {test}: {plain.get(test)}, recorded {recorded.get(test)}", reason or "")
            unexpected += not reason
sys.exit(unexpected > 0)
