"""Every reported stack existed, and its time is its own."""

import json
from pathlib import Path

import pytest

from chance import about, at_least, margin
from harness import (
    FIXTURES,
    POSIX,
    PROGRAMS,
    QEMU,
    WINDOWS,
    folded,
    forbidding,
    report,
    run,
    write_script,
)
from perf_probe import need_perf_clock, tick_seconds
from stacks import impossible_stacks, named_stacks, seconds_in


@pytest.mark.core
def test_no_impossible_stack_at_the_highest_rate(each_python):
    truth = json.loads(each_python(PROGRAMS / "call_graph.py", "sample", 1, 1e-4).stdout)
    impossible, seconds = impossible_stacks("out.vmprof", truth["stacks"])
    summary = report("out.vmprof")
    assert impossible == {}
    # A port's sampler is a thread. On a busy machine it takes few samples, and each weighs much.
    most_lost = 0.5 if WINDOWS or POSIX else 0.1
    assert seconds > 0.8 - most_lost
    assert summary["lost"] * summary["period_seconds"] < most_lost


def test_no_impossible_stack_at_any_instruction(each_python):
    # On Windows each of the 100,000 steps waits for the sampler.
    stepper = FIXTURES / "libstepper.so"
    result = each_python(PROGRAMS / "call_graph.py", "step", stepper, timeout=900)
    truth = json.loads(result.stdout)
    impossible, seconds = impossible_stacks("out.vmprof", truth["stacks"])
    assert impossible == {}
    assert seconds > 0
    assert report("out.vmprof")["samples"] > truth["steps"] * 0.8 > 10_000


@pytest.mark.parametrize("mapped", [0, 1])
def test_a_garbage_return_address_is_not_taken_for_generated_code(python, mapped):
    python.record("-c", f"import work; work.awkward('work_under_garbage', 0.15, {mapped})")
    stacks = named_stacks()
    assert seconds_in(stacks, "[unknown frames]", "work_under_garbage") > at_least(0.15)
    assert seconds_in(stacks, "[generated code]", "work_under_garbage") == 0


SHARES = """
    import json, mmap, os, sys, time
    from work import spin

    scale = int(sys.argv[1])

    def in_python():
        spin(0.02 * scale)

    def in_short_calls():
        for _ in range(2000 * scale):
            os.urandom(2000)

    def in_one_long_call():
        os.urandom(4_000_000 * scale)

    def in_page_faults():
        with mmap.mmap(-1, scale * 4 << 20) as memory:
            memory[::4096] = bytes(scale * 1024)

    def after_the_kernel():
        spin(0.003 * scale)

    steps = [in_python, in_short_calls, after_the_kernel, in_one_long_call, after_the_kernel,
             in_page_faults]
    used = {step.__name__: 0 for step in steps}
    while sum(used.values()) < 2.5:
        for step in steps:
            start = time.thread_time()
            step()
            used[step.__name__] += time.thread_time() - start
    print(json.dumps(used))
"""


@pytest.mark.parametrize("denied", ["", "perf_event_open"])
def test_shares_match_each_functions_own_clock(python, denied):
    # Steps must outlast a coarse clock's ticks. A busy kernel switches threads as they read their
    # CPU time, so shorter ones would keep step with the tick.
    scale = 8 if denied or WINDOWS or QEMU else 1
    command = [python.executable, write_script(SHARES), scale]
    used = json.loads(run(*forbidding(denied), *python.recorder(), *command).stdout)
    stacks, summary = named_stacks(), report("out.vmprof")
    # No step takes more than half of the time.
    for name, seconds in used.items():
        assert seconds_in(stacks, name) == pytest.approx(
            seconds, abs=margin(sum(used.values()) / 2)
        )
    assert summary["cpu_seconds"] > 0.93 * summary["os_cpu_seconds"]
    assert summary["clock"] == "cpu-timer" or not denied


@pytest.mark.skipif(bool(WINDOWS or POSIX or QEMU), reason="needs Linux itself")
@pytest.mark.parametrize("period", [0.001, 0.0101])
def test_threads_that_get_the_fast_clock_or_end_together_lose_no_time(python, period):
    script = write_script("""
        import threading, work
        def run():
            work.spin(0.002), all_begun.wait(), work.spin(0.007)
        all_begun = threading.Barrier(100)
        threads = [threading.Thread(target=run) for _ in range(100)]
        [thread.start() for thread in threads], [thread.join() for thread in threads]
    """)
    python.record(script, flags=["-p", period])
    summary = report("out.vmprof")
    assert summary["cpu_seconds"] == about(summary["os_cpu_seconds"], brief=True)


@pytest.mark.parametrize(("period", "rate"), [(0.001, 1000), (0.0101, 99), (1e-6, 10_000)])
def test_the_rate_is_the_one_asked_for(python, period, rate):
    if rate > 250:
        need_perf_clock(1 / rate)
    python.record("-c", "import work; work.spin(1)", flags=["-p", period])
    summary = report("out.vmprof")
    # A busy machine delays short timers, and never hastens them.
    assert rate * 0.6 < summary["rate_hz"] < rate * 1.3
    assert summary["complete"]


@pytest.mark.skipif(bool(WINDOWS or POSIX or QEMU), reason="needs Linux itself")
def test_threads_that_hand_over_quickly_are_spared_the_fast_clock(python):
    need_perf_clock(0.001)
    script = write_script("""
        import queue, threading, time, vmprof, work
        there, back = queue.SimpleQueue(), queue.SimpleQueue()
        def echo():
            while True: back.put(there.get() + sum(range(3000)))
        threading.Thread(target=echo, daemon=True).start()
        with vmprof.labels(phase="handing"):
            while time.thread_time() < 0.7:
                for _ in range(100): there.put(sum(range(3000))), back.get()
        work.spin(0.7)  # two tunings
        with vmprof.labels(phase="alone"):
            work.spin(0.5)
    """)
    # A thread that other programs keep pushing aside is left its clock, so this may take a retry.
    for _ in range(3):
        python.record(script, flags=["-p", "0.001"])
        # Calls that block are sampled without a clock.
        handing = report("out.vmprof", "--label", "phase=handing", "--focus", "sum$")
        if is_spared := handing["samples"] < 1.5 * handing["cpu_seconds"] / tick_seconds():
            break
    assert is_spared, handing["trust"]
    summary, alone = report("out.vmprof"), report("out.vmprof", "--label", "phase=alone")
    assert summary["clock"] == "perf"
    assert alone["samples"] > 300
    assert alone["cpu_seconds"] == about(0.5)
    assert summary["cpu_seconds"] > 0.85 * summary["os_cpu_seconds"]


def test_the_clock_does_not_lock_onto_a_periodic_program(python):
    if not (WINDOWS or POSIX):
        need_perf_clock(0.001)  # the kernel's tick cannot be varied
    script = write_script("""
        import time
        def first(end):
            while time.perf_counter() < end: pass
        def second(end):
            while time.perf_counter() < end: pass
        while time.thread_time() < 1.5:
            start = time.perf_counter() // 0.001 * 0.001
            first(start + 0.0005)
            second(start + 0.001)
    """)
    python.record(script, flags=["-p", "0.001"])
    stacks = named_stacks()
    assert 0.6 < seconds_in(stacks, "first") / seconds_in(stacks, "second") < 1.6


def test_names_are_qualified_and_every_frame_has_its_line(each_python):
    script = write_script('''
        from work import spin
        class Café:
            """A docstring
        def not_a_function():
            """
            class Inner:
                @staticmethod
                def method():
                    def local():
                        spin(0.1)
                    local()
                    exec(compile("\\n\\nspin(0.1)", "<made up>", "exec"))
        Café.Inner.method()
    ''')
    each_python.record(script)
    lines = {
        tuple(f.rpartition(script)[2] for f in frames if "app.py" in f)
        + tuple(f for f in frames if "<made up>" in f)
        for frames, _ in folded("out.vmprof")
        if any(f.startswith("spin ") for f in frames)
    }
    assert lines == {(":14)", ":12)", ":11)"), (":14)", ":13)", "<module> (<made up>:3)")}
    path = ["<module>", "Café.Inner.method", "Café.Inner.method.<locals>.local", "spin"]
    assert seconds_in(named_stacks(), *path) > at_least(0.1)


def test_names_are_qualified_whatever_ends_the_lines(each_python):
    source = b"import work\rclass A:\r\n  def f(): \\\r\n pass\r  def g(): work.spin(0.05)\nA.g()"
    Path("app.py").write_bytes(source)
    each_python.record("app.py")
    assert seconds_in(named_stacks(), "A.g", "spin") > 0


def test_time_never_goes_to_dead_code_at_a_reused_address(each_python):
    script = write_script("""
        import gc, random
        from work import spin
        def run_even(function): function()
        def run_odd(function): function()
        addresses = set()
        for i in range(300):
            kind = ("even", "odd")[i % 2]
            scope = {"spin": spin}
            exec(f"def {kind}(): spin({random.uniform(0.001, 0.003)})", scope)
            addresses.add(id(scope[kind].__code__))
            globals()["run_" + kind](scope.pop(kind))
            gc.collect(0)
        print(len(addresses))
    """)
    distinct_addresses = int(each_python.record(script).stdout)
    stacks = named_stacks()
    assert distinct_addresses < 300 or each_python.name.endswith("t")
    assert seconds_in(stacks, "run_even", "odd") == seconds_in(stacks, "run_odd", "even") == 0
    for kind in "even", "odd":
        assert seconds_in(stacks, f"run_{kind}", kind) > at_least(0.3, brief=True)


@pytest.mark.parametrize("depth", [2048, 20_000])
@pytest.mark.core
def test_a_deep_stack_keeps_its_root_and_its_leaf(each_python, depth):
    if depth > 2048 and each_python.version < (3, 11):
        pytest.skip("it would overflow the C stack")
    script = write_script(f"""
        import sys
        from work import spin
        sys.setrecursionlimit({depth} + 100)
        def down(n):
            return down(n - 1) if n > 1 else spin(0.3)
        def root():
            down({depth})
        root()
    """)
    each_python.record(script)
    deep = [(frames, seconds) for frames, seconds in named_stacks() if "spin" in frames]
    # Such stacks fill the ring if a slow disk holds the collector up.
    summary = report("out.vmprof")
    assert deep
    lost_seconds = summary["lost"] * summary["period_seconds"]
    assert sum(seconds for _, seconds in deep) + lost_seconds > at_least(0.3)
    for frames, _ in deep:
        assert frames[:3] == ["<module>", "root", "down"]
        assert ("[truncated]" in frames) == (depth > 2048) == (frames.count("down") < depth)


def test_threads_that_began_before_the_recording(each_python):
    script = write_script("""
        import threading, time, vmprof
        from work import spin
        go = threading.Event()
        def early_worker():
            go.wait()
            spin(0.2)
        def early_sleeper():
            done.wait()
        done = threading.Event()
        threads = [threading.Thread(target=f) for f in (early_worker, early_sleeper)]
        for thread in threads:
            thread.start()
        with vmprof.record("out.vmprof"):
            go.set()
            threads[0].join()
        done.set()
    """)
    each_python(script)
    assert seconds_in(named_stacks(), "early_worker", "spin") == about(0.2)
    waits = named_stacks("out.vmprof", "--wall")
    assert seconds_in(waits, "early_sleeper", "Event.wait") > at_least(0.2)


def test_the_link_that_python_leaves_uninitialised_is_not_followed(each_python):
    if each_python.version != (3, 10):
        pytest.skip("later versions clear it")
    script = write_script("""
        import ctypes, work
        ctypes.pythonapi.PyThreadState_Get.restype = ctypes.c_void_p
        state, word = ctypes.pythonapi.PyThreadState_Get(), ctypes.c_void_p.from_address
        CFRAME, PREVIOUS = 48, 8
        root = word(word(state + CFRAME).value + PREVIOUS).value
        assert state < root < state + 512
        word(root + PREVIOUS).value = root
        work.spin(0.3)
    """)
    each_python.record(script, timeout=60)
    summary = report("out.vmprof", "--focus", "spin")
    assert summary["cpu_seconds"] > at_least(0.3)
    assert summary["samples"] > 15


def test_subinterpreters(each_python):
    script = write_script("""
        try:
            import _interpreters as interpreters
        except ImportError:
            import _xxsubinterpreters as interpreters
        for _ in range(3):
            interpreter = interpreters.create()
            interpreters.run_string(interpreter, '''if True:
                import time
                def inside():
                    end = time.thread_time() + 0.1
                    while time.thread_time() < end:
                        sum(range(1000))
                inside()
            ''')
            interpreters.destroy(interpreter)
    """)
    each_python.record(script)
    assert seconds_in(named_stacks(), "inside") == about(0.3)


def test_thousands_of_threads_that_live_a_millisecond(python):
    python.record("-c", "import work; work.awkward('run_threads', 1500, 0.001, 0)")
    summary = report("out.vmprof")
    assert seconds_in(named_stacks(), "work_in_thread") == about(1.5, brief=True)
    assert summary["cpu_seconds"] > at_least(summary["os_cpu_seconds"], brief=True)


def test_waiting_is_charged_to_the_call_that_waited(python):
    script = write_script("""
        import time
        from work import spin
        def short_nap(): time.sleep(0.02)
        def long_nap(): time.sleep(0.06)
        for _ in range(25):
            short_nap()
            spin(0.01)
            long_nap()
    """)
    python.record(script)
    stacks = named_stacks("out.vmprof", "--wall")
    assert seconds_in(stacks, "<module>", "short_nap") == pytest.approx(0.5, abs=0.33)
    assert seconds_in(stacks, "<module>", "long_nap") == pytest.approx(1.5, abs=0.38)
    assert seconds_in(named_stacks(), "long_nap") < 0.15
