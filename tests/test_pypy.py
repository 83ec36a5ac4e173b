"""Recording on PyPy, through its own sampler."""

import os
import signal
from pathlib import Path

import pytest

from harness import PROGRAMS, PYTHONS, Python, folded, report, vmprof, write_script

TWO_LOOPS = PROGRAMS / "two_loops.py"
PRELUDE = f"import os, sys\nsys.path.append({str(PROGRAMS)!r})\nfrom two_loops import *\n"


@pytest.fixture
def pypy():
    found = [path for name, path in PYTHONS.items() if name.startswith("pypy")]
    return Python(found[0]) if found else pytest.skip("the package was not built for PyPy")


def total_seconds(path):
    return {function["name"]: function["total_seconds"] for function in report(path)["functions"]}


def assert_is_two_loops(path):
    """PyPy's timer counts the ticks that find it running, which under load is a rough measure."""
    totals = total_seconds(path)
    assert 0.1 < totals["heavy"] < 0.7 and 0 < totals["light"] < totals["heavy"]


def test_record_tells_jit_time_and_what_cannot_be_promised(pypy):
    pypy.record(TWO_LOOPS)
    assert os.listdir() == ["out.vmprof"] and report("out.vmprof")["complete"]
    assert_is_two_loops("out.vmprof")
    text = " ".join(vmprof("report", "out.vmprof").stdout.split())
    assert "jit" in text.lower().partition("trust")[0] and "PyPy's own sampler" in text
    assert "processes" not in text.lower()


def test_python_m_vmprof(pypy):
    assert "burn" in pypy("-m", "vmprof", TWO_LOOPS).stdout
    pypy("-m", "vmprof", "--jitlog", "--mem", "-o", "out", TWO_LOOPS)
    assert sorted(os.listdir()) == ["out", "out.jit"] and Path("out.jit").stat().st_size > 1000
    assert_is_two_loops("out")
    code = """if True:
        import vmprof
        stats = vmprof.read_profile("out")
        assert stats.interp == "pypy" and stats.profile_memory
        assert stats.get_tree().cumulative_meta()["jit"] > 0
    """
    pypy("-c", code)


@pytest.mark.parametrize("own_site", [False, True])
def test_the_program_finds_no_trace_of_the_start(pypy, own_site):
    write_script("print('customized')", "sitecustomize.py" if own_site else "other.py")
    code = """if True:
        import os, sys
        print(sys.path, os.environ["PYTHONPATH"], sys.modules.get("sitecustomize"))
        sys.exit(3 + ("vmprof" in sys.modules))
    """
    options = {"env": {"PYTHONPATH": os.getcwd()}, "status": 3}
    plain, recorded = pypy("-c", code, **options), pypy.record("-c", code, **options)
    assert (recorded.stdout, recorded.stderr) == (plain.stdout, plain.stderr)


def test_children_forks_and_exec(pypy, python):
    script = f"""
import subprocess
if not os.fork():
    sys.exit()
assert os.wait()[1] == 0
light()
subprocess.run([sys.executable, {str(TWO_LOOPS)!r}], check=True)
os.execv({python.executable!r}, [{python.executable!r}, {str(TWO_LOOPS)!r}])
"""
    assert pypy.record(write_script(PRELUDE + script)).stderr == ""
    stacks = folded("out.vmprof", "--group-by", "process")
    assert len({frames[0] for frames, _ in stacks if "light (" in str(frames)}) == 3
    assert report("out.vmprof")["complete"]


def test_a_killed_program_keeps_its_samples(pypy):
    pypy.record(write_script(PRELUDE + "heavy(); os.kill(os.getpid(), 9)"), status=-signal.SIGKILL)
    assert report("out.vmprof")["cpu_seconds"] > 0.1 and not report("out.vmprof")["complete"]


def test_flags_that_keep_the_sampler_out_are_explained(pypy):
    pypy.record("-W", "ignore", "-BI", TWO_LOOPS)
    assert "-I, -E or -S" in " ".join(vmprof("report", "out.vmprof").stdout.split())


def test_the_functions(pypy):
    script = """
import signal, vmprof, _vmprof
def ignored():
    return [line for line in open("/proc/self/status") if line.startswith("SigIgn")]
before = ignored()
with vmprof.record("block.vmprof"), vmprof.labels(step="one"):
    main()
with open("out.prof", "w+b") as file:
    vmprof.enable(file.fileno())
    assert vmprof.is_enabled() and vmprof.get_profile_path() == os.path.abspath("out.prof")
    try:
        vmprof.enable(file.fileno())
    except _vmprof.VMProfError:
        main()
    vmprof.disable()
assert ignored() == before
assert "py:heavy" in str(vmprof.read_profile("block.vmprof").top_profile())
"""
    pypy(write_script(PRELUDE + script))
    assert_is_two_loops("block.vmprof")
    assert_is_two_loops("out.prof")
