"""The walkers read another process, as they do for `dump` and `attach`."""

import collections
import json
import shutil
from pathlib import Path

import pytest

from harness import FIXTURES, POSIX, PROGRAMS, QEMU, WINDOWS, Python, run, write_script
from interpreters import EVERYTHING, KINDS, OTHERS, SERIES, at, has, posing_as, without_folders
from stacks import impossible_among, name_of

pytestmark = pytest.mark.skipif(bool(WINDOWS or POSIX or QEMU), reason="needs Linux itself")
Thread = collections.namedtuple("Thread", "name handle wait holder step frames")


class Reading:
    """What tests/fixtures/outside.c has found."""

    def __init__(self, mode, count, *command, **options):
        self.threads, self.tasks, self.lost, self.facts = [], [], 0, {}
        for line in run(FIXTURES / "outside", mode, count, *command, **options).stdout.splitlines():
            kind, *fields = line.split("\t")
            if kind == "thread":
                self.threads.append(Thread(*fields[:-1], without_folders(fields[-1].split(";"))))
            elif kind == "tasks":
                self.tasks.append(
                    (int(fields[0]), fields[1], without_folders(fields[2].split(";")))
                )
            elif kind == "lost":
                self.lost += 1
            else:
                self.facts[kind] = fields[0]


@pytest.fixture(params=sorted(SERIES))
def series(request):
    return Python(SERIES[request.param])


def assert_everything_was_dumped(found, locks=1):
    assert (found.facts["problem"], found.lost) == ("", 0)
    threads = {thread.name: thread for thread in found.threads}
    main = threads["MainThread"]
    assert has(main.frames, "[task block]", at("block", "blocks"))
    assert main.step != "0"
    for lock in ["rlock", *(f"lock {number}" for number in range(locks))]:
        waiter, holder = threads[f"wants {lock}"], threads[f"holds {lock}"]
        assert has(waiter.frames, at("want", "wants"))
        assert holder.frames[-1] == at("hold", "holds")
        assert waiter.holder == holder.handle != "0"
    [(count, thread, frames)] = found.tasks
    assert (count, thread) == (3, main.handle)
    assert has(
        frames, "[task serve]", at("serve", "gathers"), "[task fetch]", at("fetch", "fetches")
    )


@pytest.mark.parametrize("name", OTHERS)
def test_one_pass_finds_the_holders_and_tasks_of_a_hundred_threads(name):
    found = Reading("dump", 1, OTHERS[name], EVERYTHING, "rest", 50)
    assert_everything_was_dumped(found, 50)
    assert (
        found.facts["vm"].removesuffix("t")
        == "cpython " + run(OTHERS[name], "-V").stdout.split()[1]
    )
    # A search of all threads for each of them would take ten times as many.
    assert int(found.facts["reads"]) < 100 * len(found.threads)


def test_a_binary_that_has_been_deleted():
    shutil.copy(KINDS["debian"], "python")
    script = f"import os, runpy, sys; os.remove('python'); runpy.run_path('{EVERYTHING}')"
    found = Reading("dump", 1, "./python", "-c", script, "rest", env={"PYTHONHOME": "/usr"})
    assert_everything_was_dumped(found)


def test_an_interpreter_that_is_met_before_it_is_initialised():
    run("cc", "-o", "loader", PROGRAMS / "interpreters" / "loader.c", "-ldl")
    library = next(Path("/usr/lib").glob("*/libpython3*[0-9].so.1.0"))
    script = f"import runpy, sys; sys.argv = ['', 'rest']; runpy.run_path('{EVERYTHING}')"
    found = Reading("dump", 1, "./loader", library, "outside", script, env={"PYTHONHOME": "/usr"})
    assert found.threads[0].frames == [""]
    assert_everything_was_dumped(found)


def test_a_layout_that_does_not_fit_gives_no_frames():
    copy, environment = posing_as(Python(KINDS["debian"]), 0x030A00F0)
    found = Reading("dump", 1, copy, EVERYTHING, "rest", env=environment)
    assert "pip install --upgrade vmprof-next" in found.facts["problem"]
    assert ({tuple(thread.frames) for thread in found.threads}, found.tasks) == ({("",)}, [])


def test_a_program_without_an_interpreter_is_no_problem():
    found = Reading("dump", 1, "sh", "-c", "echo ready; read line")
    assert (found.facts["problem"], found.facts.get("vm")) == ("", None)


def test_tasks_are_found_without_a_walk_of_their_thread(series):
    found = Reading("tasks", 1, series.executable, EVERYTHING, "rest")
    assert [count for count, _, frames in found.tasks if "[task fetch]" in frames] == [3]


def test_the_holder_of_the_gil():
    script = write_script("""
        import ctypes, sys, threading, time
        def hog():
            keeping_the_gil = ctypes.PyDLL(None)
            keeping_the_gil.write(1, b"ready\\n", 6)
            keeping_the_gil.sleep(1000)
        sys.setswitchinterval(1000)
        threading.Thread(target=hog, name="hog").start()
        while True:
            time.sleep(0.001)
    """)
    threads = {
        thread.name: thread for thread in Reading("dump", 1, KINDS["debian"], script).threads
    }
    assert threads["MainThread"].holder == threads["hog"].handle


@pytest.mark.parametrize(("mode", "count"), [("step", 30_000), ("pause", 2000)])
def test_no_impossible_stack_at_any_instruction(series, mode, count):
    program = "import call_graph, json; "
    possible = json.loads(
        series("-c", program + "print(json.dumps(call_graph.trace_stacks()))").stdout
    )
    program += "print('ready', flush=True); call_graph.main('run', 1000)"
    found = Reading(mode, count, series.executable, "-c", program)
    impossible, total = impossible_among([(thread.frames, 1) for thread in found.threads], possible)
    assert impossible == {}
    assert total > 0.8 * count


def test_dead_code_at_a_reused_address_is_never_named(series):
    script = write_script("""
        import itertools
        def run_even(function): function()
        def run_odd(function): function()
        print("ready", flush=True)
        for i in itertools.count():
            kind, scope = ("even", "odd")[i % 2], {}
            exec(f"def {kind}():" + "\\n" * (1 + i % 2) + " sum(range(20_000))", scope)
            globals()["run_" + kind](scope.pop(kind))
    """)
    found = Reading("pause", 1000, series.executable, script)
    calls = {
        (name_of(thread.frames[1]), thread.frames[2])
        for thread in found.threads
        if len(thread.frames) == 3
        and thread.frames[1].startswith("run_")
        and not thread.frames[2].endswith((":1)", "]"))
    }
    assert calls == {("run_even", "even (<string>:2)"), ("run_odd", "odd (<string>:3)")}


def test_a_paused_thread_has_its_task_its_step_and_the_garbage_collector(series):
    script = write_script("""
        import asyncio, gc
        async def collect():
            rings = [[] for _ in range(100_000)]
            print("ready", flush=True)
            while True:
                gc.collect()
                await asyncio.sleep(0)
        asyncio.run(collect())
    """)
    found = Reading("pause", 300, series.executable, script)
    wanted = ["[task collect]", "collect", "[garbage collection]"]
    steps = [t.step for t in found.threads if [*map(name_of, t.frames[-3:])] == wanted]
    assert len(steps) > 100
    assert len(set(steps)) > 1 and "0" not in steps


def test_damaged_memory(series):
    environment = {"VMPROF_FUZZ_PYTHON": str(series.executable), "VMPROF_FUZZ_ROUNDS": "600"}
    assert "PASSED" in run(FIXTURES / "test_fuzz_walkers", env=environment).stderr


def test_lua():
    found = Reading("dump", 1, "lua5.4", PROGRAMS / "lua" / "rests.lua")
    assert found.facts["vm"].startswith("lua 5.4.")
    calls = ["main chunk (rests.lua:14)", "serve (rests.lua:10)", "listen (rests.lua:5)"]
    assert has(found.threads[0].frames, *calls)
