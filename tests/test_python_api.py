"""vmprof.enable() and its kin, vmprof.record(), and the package itself."""

import shutil
import signal
from pathlib import Path

import pytest

from chance import about
from harness import BUILD, PROGRAMS, WINDOWS, report, write_script

PRELUDE = f"""
import os, signal, sys, threading, time
sys.path.append({str(PROGRAMS)!r})
import vmprof
from two_loops import burn, heavy, light, main

def seconds(stats, name):
    with open("out.prof", "rb") as file:
        period = vmprof.reader._read_prof(file).period / 1e6
    return period * sum(n for id, n in stats.functions.items() if stats.get_name(id) == name)

def raises(kind, words, call, *arguments):
    try:
        call(*arguments)
    except kind as error:
        assert words in str(error), error
    else:
        raise AssertionError(f"no {{kind}} about {{words}}")

SYSTEM = "win64" if os.name == "nt" else "linux"
out = open("out.prof", "w+b")
if True:
"""


def run_code(python, body, **options):
    return python(write_script(PRELUDE + body), **options)


def total_seconds(path):
    return {function["name"]: function["total_seconds"] for function in report(path)["functions"]}


def test_enable_records_functions_lines_and_memory(each_python):
    body = """
        assert not vmprof.is_enabled() and vmprof.get_profile_path() is None
        vmprof.enable(out.fileno(), 0.001, memory=True, lines=True)
        assert vmprof.is_enabled() and vmprof.get_profile_path() == os.path.abspath("out.prof")
        heavy()
        ballast = b"x" * (64 << 20)
        time.sleep(0.5)  # The collector may look at the memory only that often.
        light()
        vmprof.disable()
        vmprof.disable()
        stats = vmprof.read_profile(out)
        assert not out.closed and stats.interp == "cpython" and stats.meta["os"] == SYSTEM
        print(seconds(stats, "heavy"), seconds(stats, "light"))
        assert list(stats.get_tree()["heavy"].lines) == [heavy.__code__.co_firstlineno + 1]
        assert stats.profiles[-1][3] - stats.profiles[0][3] > 40_000  # less what the OS took back
        assert stats.get_runtime_in_microseconds() > 400_000
    """
    assert [*map(float, run_code(each_python, body).stdout.split())] == [about(0.3), about(0.1)]


@pytest.mark.core
def test_native_frames_are_on_unless_refused(python):
    body = """
        import zlib
        data = os.urandom(3 << 20)
        for native in (None, False):
            with open("out.prof", "w+b") as out:
                vmprof.enable(out.fileno(), native=native)
                zlib.compress(data)
                vmprof.disable()
            meta = vmprof.read_profile("out.prof").get_tree().cumulative_meta()
            assert ("native" in meta) == (native is None), meta
    """
    run_code(python, body)


@pytest.mark.core
def test_real_time_counts_the_waiting_of_chosen_threads(python):
    body = """
        def chosen(): time.sleep(0.5)
        def ignored(): time.sleep(0.5)
        def sleeper(): time.sleep(0.3)
        raises(ValueError, "not enabled", vmprof.insert_real_time_thread)
        vmprof.enable(out.fileno(), 0.002, real_time=True)
        threads = [threading.Thread(target=target) for target in (chosen, ignored)]
        for thread in threads: thread.start()
        assert vmprof.insert_real_time_thread(threads[0].ident) == 2
        assert vmprof.insert_real_time_thread(threads[0].ident) == -1
        assert vmprof.remove_real_time_thread(threads[1].ident) == -1
        sleeper()
        for thread in threads: thread.join()
        vmprof.disable()
        stats = vmprof.read_profile("out.prof")
        assert seconds(stats, "sleeper") > 0.15 and seconds(stats, "chosen") > 0.15
        assert seconds(stats, "ignored") < 0.1
    """
    run_code(python, body)


@pytest.mark.core
def test_bad_input_raises_what_the_original_raised(python):
    body = """
        raises(ValueError, "must be a float", vmprof.enable, out.fileno(), 1)
        for period in (0.0, 1.0, -1.0, float("nan")):
            raises(ValueError, "bad value for 'interval'", vmprof.enable, out.fileno(), period)
        for descriptor in (99, -1, os.open("out.prof", os.O_RDONLY)):
            raises(ValueError, "must be writeable", vmprof.enable, descriptor)
        raises(TypeError, "integer", vmprof.enable, "out.prof")
        assert not vmprof.is_enabled() and os.path.getsize("out.prof") == 0
        vmprof.enable(out.fileno())
        raises(ValueError, "already enabled", vmprof.enable, out.fileno())
        raises(ValueError, "real time", vmprof.insert_real_time_thread)
        vmprof.disable()
    """
    run_code(python, body)


def test_a_fork_and_signal_dispositions_are_left_alone(python):
    body = """
        def dispositions():
            lines = open("/proc/self/status").read().splitlines()
            masks = [int(line[7:], 16) for line in lines if line.startswith(("SigIgn", "SigCgt"))]
            return [mask & ~(3 << 31) for mask in masks]  # 32 and 33 are the C library's
        before = dispositions()
        vmprof.enable(out.fileno())
        if not os.fork():
            light()
            vmprof.disable()
            sys.exit()
        heavy()
        assert os.wait()[1] == 0
        vmprof.disable()
        stats = vmprof.read_profile("out.prof")
        assert not stats.damage and seconds(stats, "heavy") and not seconds(stats, "light")
        assert dispositions() == before
    """
    run_code(python, body)


@pytest.mark.core
def test_a_killed_program_leaves_a_profile_with_names(python):
    body = """
        vmprof.enable(out.fileno())
        heavy()
        while b"heavy" not in open("out.prof", "rb").read():
            time.sleep(0.05)
        # Under Wine, a program that kills itself can end our thread while that has it suspended.
        import subprocess
        subprocess.run([sys.executable, "-c", f"import os; os.kill({os.getpid()}, 9)"])
        time.sleep(60)
    """
    run_code(python, body, status=None if WINDOWS else -signal.SIGKILL)
    assert total_seconds("out.prof")["heavy"] > 0 and not report("out.prof")["complete"]


def test_the_low_level_module(python):
    body = """
        import ctypes, _vmprof
        assert _vmprof.stop_sampling() == -1
        _vmprof.enable(out.fileno(), 0.001)
        light()
        assert _vmprof.stop_sampling() == out.fileno()
        heavy()
        _vmprof.write_all_code_objects(set())
        _vmprof.disable()
        stats = vmprof.read_profile("out.prof")
        assert seconds(stats, "light") and seconds(stats, "heavy") < 0.05

        address = ctypes.cast(ctypes.pythonapi.PyList_Append, ctypes.c_void_p).value
        assert vmprof.resolve_addr(address)[0] == "PyList_Append"
        assert list(vmprof.resolve_many_addr([address, 1])) == [address]
        def deeper(): return vmprof.sample_stack_now()
        assert len(deeper()) == len(vmprof.sample_stack_now()) + 1
    """
    run_code(python, body)


def test_profiler_measures_a_block_that_raises(python):
    body = """
        from vmprof.profiler import VMProfError
        profiler = vmprof.Profiler()
        raises(VMProfError, "no profiling done", profiler.get_stats)
        out.write(b"x" * 999_999)
        out.flush()
        raises(ValueError, "interval", profiler.measure("out.prof", period=5.0).__enter__)
        assert os.path.getsize("out.prof") == 999_999
        try:
            with profiler.measure("out.prof"):
                raises(VMProfError, "in process", profiler.get_stats)
                light()
                1 / 0
        except ZeroDivisionError:
            stats = profiler.get_stats()
        assert stats.end_time and os.path.getsize("out.prof") < 999_999
        vmprof.cli.show(stats)
    """
    lines = run_code(python, body).stdout.splitlines()
    assert lines[0] == " vmprof output:" and lines[2].split()[:2] == ["100.0%", "<module>"]


def test_record_as_a_block_and_a_decorator(python):
    body = """
        import asyncio, pathlib
        os.mkdir("elsewhere")
        with vmprof.record("block.folded", period=0.002, native=False):
            os.chdir("elsewhere")
            light()
        os.chdir("..")

        @vmprof.record(pathlib.Path("call.prof"))
        def call(value):
            light()
            return value

        @vmprof.record("task")
        async def task():
            await asyncio.sleep(0)
            light()
            return 2

        @vmprof.record("generator.vmprof")
        def generator():
            yield light()

        assert (call(0), call(1), asyncio.run(task()), list(generator())) == (0, 1, 2, [None])
        assert call.__name__ == "call" and not vmprof.is_enabled()
    """
    run_code(python, body)
    outputs = ["block.folded", "call.prof", "generator.vmprof", "task"]
    assert {path.name for path in Path().iterdir()} == {*outputs, "app.py", "elsewhere", "out.prof"}
    for path in outputs:
        assert total_seconds(path)["light"] == about(0.1), path


def test_a_failed_record_leaves_everything_as_it_was(python):
    Path("kept.html").write_text("kept")
    Path("kept.vmprof").write_text("kept")
    body = """
        def record(*arguments):
            with vmprof.record(*arguments):
                raise AssertionError("the block ran")
        for name in ("kept.html", "kept.vmprof"):
            raises(ValueError, "period is 2", record, name, 2)
            raises(FileNotFoundError, "absent", record, "absent/" + name)
            with vmprof.record("outer.vmprof"):
                raises(ValueError, "already enabled", record, name)
                assert vmprof.is_enabled()
    """
    run_code(python, body)
    assert [path.read_text() for path in Path().glob("kept*")] == ["kept", "kept"]


def test_importing_loads_next_to_nothing(each_python):
    code = "import os, sys; m = {*sys.modules}; import vmprof; print(*sorted({*sys.modules} - m))"
    assert each_python("-S", "-c", code).stdout.split() == [
        "__future__",
        "vmprof",
        "vmprof._conflict",
    ]


@pytest.mark.parametrize("overwritten", [False, True])
def test_having_the_original_installed_too_is_explained(python, overwritten):
    shutil.copytree(BUILD / "python", "site")
    Path("site/vmprof-0.6.0.dist-info").mkdir()
    if overwritten:
        Path("site/vmprof/__init__.py").write_text("import _vmprof")
    result = python("-c", "import vmprof", env={"PYTHONPATH": "site"}, status=int(overwritten))
    assert "pip uninstall vmprof`" in result.stderr
