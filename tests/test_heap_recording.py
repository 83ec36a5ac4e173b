"""What --heap records. Samples are 256 KiB apart and nearly evenly spaced, so 16 MiB that one loop
keeps have a standard error of 0.6 MiB. Each tolerance is about eight of those."""

import ctypes.util
import os
import shutil
import signal
from pathlib import Path

import pytest

from harness import FIXTURES, PROGRAMS, VMPROF, Python, report, run, vmprof, write_script
from heap_records import MIB, Heap
from interpreters import SERIES
from targets import ANSWERING, Attach, needs_linux

HOLDING = PROGRAMS / "heap" / "holding.py"
KEEP = """
    KEPT = []
    def keep(mebibytes):
        KEPT.extend(bytes(4096 - 33) for _ in range(256 * mebibytes))
    def drop(mebibytes):
        return len([bytes(4096 - 33) for _ in range(256 * mebibytes)])
"""
WITHOUT_GIL = [name for name in SERIES if name.endswith("t")]
pytestmark = needs_linux


def about(mebibytes):
    return pytest.approx(mebibytes, abs=1.1 * mebibytes**0.5 + 0.5)


def record(python, source, **options):
    python.record(write_script(KEEP + source), flags=["--heap"], **options)
    return Heap()


def check_holding(heap):
    allocators = {"keep_malloc": "malloc", "keep_mapped": "mmap"}
    for function in "small", "large", "grown", "malloc", "mapped", "local":
        name = f"keep_{function}"
        assert heap.held(name) == about(16), name
        assert heap.held(name, allocator=allocators.get(name, "vm")) == about(16), name
    assert heap.held("pass_small") < 2 and heap.allocated("pass_small") > 10
    # The interpreter's own start takes up to 10 MiB. A block that counted twice would add 16.
    assert 88 < heap.held() < 112
    assert heap.held("keep_local", thread="keeper") == about(16)
    assert [(s.dropped_blocks, s.dropped_frees) for s in heap.statuses] == [(0, 0)]


def test_each_of_pythons_allocators_counts_once_and_holders_are_named(each_python):
    each_python.record(HOLDING, flags=["--heap"])
    heap = Heap()
    check_holding(heap)
    main = "module __main__ → "
    assert heap.holder("keep_small") == main + "SESSIONS (dict) → Session.history (list)"
    assert heap.holder("keep_grown").startswith(main + "GROWN (bytearray)")
    assert heap.holder("keep_large") == (
        main + "Slotted (type) → Slotted.registry (list) → Slotted.payload (bytes)"
    )
    assert heap.holder("keep_local") == "running function keep_local → table (bytes)"
    assert not any("secret" in holder.path for holder in heap.holders)


def test_an_object_from_a_free_list_belongs_to_the_line_that_keeps_it(each_python):
    kinds = {"float": "x * 2", "tuple": "(x, x, x)", "list": "[]", "dict": "{'key': x}"}
    source = "    import gc, sys; gc.disable()\n"
    for kind, value in kinds.items():
        source += f"""
    def drop_{kind}(x): return {value}
    def keep_{kind}(x): return {value}
    for _ in range((24 << 20) // sys.getsizeof(keep_{kind}(1.0))):
        drop_{kind}(1.0)
        KEPT.append(keep_{kind}(1.0))
    """
    heap = record(each_python, source)
    # The first samples of a line that also drops objects can weigh 4 MiB.
    for kind in kinds:
        assert heap.held(f"keep_{kind}") > 10 and heap.held(f"drop_{kind}") < 8, kind


def test_deep_nests_die_safely_while_the_heap_grows(each_python):
    source = """
    for wrap in lambda inner: [inner], lambda inner: {"inner": inner}:
        nest = None
        for _ in range(300_000):
            nest = wrap(nest)
        del nest
    keep(16)
    """
    assert record(each_python, source).held("keep") == about(16)


def test_free_lists_stay_open_while_other_sizes_grow(python):
    source = """
        import gc, sys
        gc.disable()
        kept = []
        for _ in range(400):
            kept.append(bytearray(1 << 18))
            floats = [n * 0.5 for n in range(200)]
        del floats
        sys._debugmallocstats()
    """
    statistics = python.record(write_script(source), flags=["--heap"]).stderr
    assert " 100 free PyFloatObjects" in statistics


def test_free_lists_are_open_again_after_the_recording(python):
    source = """
        import gc, sys, vmprof
        gc.disable()
        with vmprof.record("out.vmprof", heap=True):
            kept = [n * 0.5 for n in range(1 << 20)]
        del kept
        sys._debugmallocstats()
    """
    assert " 100 free PyFloatObjects" in python(write_script(source)).stderr


@pytest.mark.parametrize("allocator", ["malloc", "malloc_debug", "mimalloc"])
def test_other_allocators_of_python_count_once(python, allocator):
    python.record(HOLDING, flags=["--heap"], env={"PYTHONMALLOC": allocator})
    heap = Heap()
    assert heap.held("keep_small") == about(17) and heap.held("keep_large") == about(16)
    assert 88 < heap.held() < 115


@pytest.mark.parametrize("allocator", [None, "jemalloc", "tcmalloc_minimal"])
def test_malloc_new_and_mmap(allocator):
    library = ctypes.util.find_library(allocator) if allocator else ""
    assert library is not None, "see scripts/packages/test"
    command = ["env", f"LD_PRELOAD={library}", VMPROF, "record", "--heap", "-o", "out.vmprof"]
    run(*command, FIXTURES / "allocating")
    heap = Heap()
    keepers = {name for change in heap.changes for name in change.stack if name.startswith("keep_")}
    assert len(keepers) == 10
    for name in keepers:
        assert heap.held(name) == about(32), name
    for name in "pass_malloc", "pass_mapping":
        assert (heap.held(name), heap.allocated(name)) == (0, about(32)), name
    assert heap.held("pass_new") == 0 and heap.allocated("pass_new") > 20
    assert heap.held() == about(320)
    assert {change.stack[-1] for change in heap.under("keep_new")} == {"keep_new"}


@pytest.mark.parametrize("way", ["return", "exit"])
def test_the_heap_ends_before_static_destructors(way):
    vmprof("record", "--heap", "-o", "out.vmprof", FIXTURES / "heap_ending", way)
    assert Heap().held("keep") == 32


@pytest.mark.parametrize(
    ("program", "allocator"),
    [("own_new", "jemalloc"), ("deep_binding", None), ("cancelled", None)],
)
def test_the_hooks_leave_a_native_program_as_it_is(program, allocator):
    path = FIXTURES / f"heap_{program}"
    preload = ["env", f"LD_PRELOAD={ctypes.util.find_library(allocator) if allocator else ''}"]
    recorded = run(*preload, VMPROF, "record", "--heap", "-o", "out.vmprof", path)
    assert recorded.stdout == run(*preload, path).stdout


@pytest.mark.parametrize("allocator", ["default", "malloc"])
def test_a_block_that_cannot_grow_is_still_held(python, allocator):
    source = """
    def make():
        return bytearray(32 << 20)
    data = make()
    try:
        data *= 1 << 30
    except MemoryError:
        pass
    """
    assert record(python, source, env={"PYTHONMALLOC": allocator}).held("make") == about(32)


def test_a_signal_that_the_program_waits_for_is_not_its_end(python):
    source = """
    import os, signal
    signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGHUP])
    os.kill(os.getpid(), signal.SIGHUP), signal.sigwait([signal.SIGHUP])
    keep(16)
    """
    assert record(python, source).held("keep") == about(16)


@pytest.mark.parametrize("name", WITHOUT_GIL)
def test_a_thread_in_an_endless_call_does_not_hold_up_an_exit(name):
    source = """
    import collections, itertools, os, threading, time
    keep(16)
    endless = threading.Thread(target=collections.deque, args=[itertools.repeat(0), 0])
    endless.start()
    while time.clock_gettime(time.pthread_getcpuclockid(endless.ident)) < 0.05:
        time.sleep(0.01)
    os._exit(3)
    """
    heap = record(Python(SERIES[name]), source, status=3)
    assert heap.held("keep") == about(16)
    assert "could not be stopped" in vmprof("report", "--live", "out.vmprof").stdout


@pytest.mark.parametrize("name", WITHOUT_GIL)
def test_threads_that_run_without_a_gil_are_stopped_for_the_search(name):
    source = """
    import threading
    def spin():
        while True:
            drop(0)
    threading.Thread(target=spin, daemon=True).start()
    keep(16)
    """
    assert record(Python(SERIES[name]), source).holder("keep") == "module __main__ → KEPT (list)"


def test_a_vm_reports_its_objects_in_place_of_their_chunk():
    run(FIXTURES / "carving")
    heap = Heap()
    assert heap.held("keep") == about(32) and heap.held() - heap.held("keep") < 1
    assert (heap.held("drop"), heap.allocated("drop")) == (0, about(32))


@pytest.mark.skipif(not shutil.which("lua5.4"), reason="needs lua5.4")
def test_lua_ends_before_its_teardown():
    source = """
        function fill(t) for i = 1, 4096 do t[i] = string.rep("x", 4096 - 32) .. i end return t end
        function keep() kept = fill({}) end
        function drop() fill({}) end
        keep() drop() collectgarbage()
    """
    vmprof("record", "--heap", "-o", "out.vmprof", "lua5.4", write_script(source, "app.lua"))
    heap = Heap()
    # Each string has two short-lived forerunners, which double the error.
    assert heap.held("keep") == pytest.approx(16, abs=9)
    assert heap.held("drop") < 1.5 and heap.allocated("drop") > 16


def test_a_passing_peak_is_exact_and_churn_makes_none(python):
    heap = record(
        python,
        """
    def churn():
        for _ in range(20000):
            bytes(200_000)
    def spike():
        bytes(300 << 20)
    churn(), spike(), churn()
    """,
    )
    assert heap.peak("spike") == pytest.approx(300, abs=0.5) and heap.held("spike") < 0.5
    # A thinned sample that lives through a stall of the machine counts for its 4 MiB.
    assert heap.peak("churn") <= 4.5
    assert heap.allocated("churn") == pytest.approx(40000 * 200_000 / MIB, rel=0.15)
    assert len(heap.under("churn")) < 500


def test_a_burst_that_outruns_the_ring_drops_nothing(python):
    heap = record(
        python,
        """
    import ctypes
    def descend(depth):
        if depth:
            return descend(depth - 1)
        for _ in range(2000):
            malloc(1 << 20)
    malloc = ctypes.CDLL(None).malloc
    descend(500)
    """,
    )
    assert heap.held("descend") == pytest.approx(2000, abs=2)
    assert heap.statuses[0].dropped_blocks == 0


def test_a_child_is_not_charged_for_its_parents_blocks(python):
    heap = record(
        python,
        """
    import multiprocessing
    def work():
        KEPT.clear()
        keep(16)
    keep(32)
    child = multiprocessing.get_context("fork").Process(target=work)
    child.start(), child.join()
    """,
    )
    [child] = {change.process for change in heap.under("work")}
    assert heap.held(process=child) == about(16)
    assert heap.held("keep") - heap.held("work") == about(32)
    assert heap.statuses[child - 1].resident > 32 * MIB
    assert heap.holder("work") == "module __main__ → KEPT (list)"


def test_resident_memory_is_last_read_before_the_teardown(python):
    source = """
    import time
    class Slow:
        def __del__(self, kept=KEPT, sleep=time.sleep):
            kept.clear(), sleep(0.5)
    KEPT.append(b"x" * (64 << 20))
    slow = Slow()
    """
    record(python, source)
    assert report("out.vmprof")["heap"]["last_resident"]["bytes"] > 64 * MIB


def test_a_kill_leaves_what_was_held(python):
    source = "    import os; keep(16), drop(32), os.kill(os.getpid(), 9)"
    heap = record(python, source, status=-signal.SIGKILL)
    assert (heap.held("keep"), heap.peak("drop")) == (about(16), about(32))
    assert heap.held("drop") < 1


def test_a_rotated_file_begins_with_what_is_held(python):
    source = """
    import glob, threading, time
    def in_thread():
        exec("def short_lived(): keep(16)\\nshort_lived()", {"keep": keep})
    thread = threading.Thread(target=in_thread, name="ended")
    thread.start(), thread.join()
    import gc; gc.collect()
    while len(glob.glob("out.*.vmprof")) < 2:
        time.sleep(0.05)
    time.sleep(0.5)
    """
    python.record(write_script(KEEP + source), flags=["--heap", "--rotate", "1"])
    files = sorted(Path().glob("out.*.vmprof"))
    last, whole = Heap(files[-1]), Heap(*files)
    assert last.held("short_lived", thread="ended") == about(16)
    assert last.allocated("short_lived") == 0 and whole.allocated("short_lived") == about(16)
    assert len({status.began_ns for status in whole.statuses}) == 1


def test_the_library_takes_over_the_blocks_that_the_preloaded_one_sampled(python):
    heap = record(
        python,
        """
    keep(32)
    import vmprof
    with vmprof.labels(step="again"):
        KEPT.clear()
        keep(16)
    """,
    )
    assert heap.held("keep") == about(16) == heap.held("keep", labels=["step=again"])


@pytest.mark.parametrize(
    "steps",
    [
        "tracemalloc.start(); r.__enter__(); keep(16); n = traced(); tracemalloc.stop()",
        "r.__enter__(); tracemalloc.start(); keep(16); n = traced(); tracemalloc.stop()",
        "r.__enter__(); tracemalloc.start(); r.__exit__(); r.__enter__(); keep(16); n = traced()",
    ],
)
def test_beside_tracemalloc(python, steps):
    source = f"""
    import tracemalloc, vmprof
    def traced():
        return tracemalloc.get_traced_memory()[0] >> 20
    def small():
        return len([bytes(400 - 33) for _ in range(40000)])
    r = vmprof.record("out.vmprof", heap=True)
    {steps}
    small()
    r.__exit__()
    tracemalloc.stop()
    print(n, small())
    """
    assert python(write_script(KEEP + source)).stdout == "16 40000\n"
    heap = Heap()
    assert heap.held("keep", allocator="vm") == about(16)
    assert heap.held("small", allocator="vm") < 1 < 10 < heap.allocated("small", allocator="vm")
    assert heap.holder("keep") == "module __main__ → KEPT (list)"


def test_the_hooks_go_with_the_recording(python):
    source = """
        import ctypes, vmprof
        def allocators():
            words = (ctypes.c_void_p * 5)()
            ctypes.pythonapi.PyMem_GetAllocator(2, words)
            return [*words], ctypes.cast(ctypes.CDLL(None).free, ctypes.c_void_p).value
        before = allocators()
        with vmprof.record("first.vmprof", heap=True):
            assert allocators()[0] != before[0] and allocators()[1] != before[1]
        with vmprof.record("out.vmprof"):
            assert allocators() == before
            bytes(8 << 20)
    """
    python(write_script(source))
    assert not Heap().changes


def test_python_dash_m(python):
    python("-m", "vmprof", "--heap", "-o", "out.vmprof", write_script(KEEP + "    keep(16)"))
    assert Heap().held("keep") == about(16)
    refused = python("-m", "vmprof", "--heap", "-o", "out.prof", "app.py", status=2)
    assert "classic format cannot hold a heap" in refused.stderr and not os.path.exists("out.prof")


@pytest.mark.parametrize("launcher", [[VMPROF, "attachable", "--"], []], ids=["prepared", "3.14"])
def test_attach_sees_what_is_kept_from_then_on(python, launcher, start_target):
    write_script(KEEP, "keeping.py")
    source = f"""{ANSWERING}
from keeping import *
keep(8)
print("ready", flush=True)
while True:
    time.sleep(0.01)
"""
    target = start_target(*launcher, python.executable, write_script(source))
    with Attach("--heap", "--wait", 30, target.pid):
        target.ask("keep(16), drop(16)")
    heap = Heap()
    assert (heap.held("keep"), heap.allocated("drop")) == (about(16), about(16))
    assert heap.held("drop") < 1
    assert heap.holder("keep") == "module keeping → KEPT (list)"
    assert target.ask("drop(1)") == "256" and target.finish() == ""


def test_attach_says_what_to_do_for_an_unprepared_process(start_target):
    target = start_target("sh", "-c", "echo ready; read line")
    refused = vmprof("attach", "--heap", "-d", "1", "-o", "out.vmprof", target.pid, status=1)
    assert "vmprof attachable" in refused.stderr and not os.path.exists("out.vmprof")


def test_what_a_stuck_collector_misses_is_counted(python):
    heap = record(
        python,
        """
    import os, signal
    collector = int(os.environ["VMPROF_RECORD"].split()[3].split(":")[3], 16)
    def descend(depth):
        return descend(depth - 1) if depth else [bytes(1 << 20) for _ in range(400)]
    keep(16)
    os.kill(collector, signal.SIGSTOP)
    try:
        descend(900), KEPT.clear()
    finally:
        os.kill(collector, signal.SIGCONT)
    """,
    )
    assert heap.statuses[0].dropped_blocks > 100 and heap.statuses[0].dropped_frees > 0


def test_a_holder_is_found_at_the_end_of_a_long_chain(python):
    heap = record(
        python,
        """
    class Node:
        def __init__(self, next):
            self.next, self.payload = next, None
    def fill(node):
        node.payload = bytes(8 << 20)
    last = HEAD = Node(None)
    fill(last)
    for _ in range(10000):
        HEAD = Node(HEAD)
    del last
    """,
    )
    assert heap.holder("fill").startswith("module __main__ → HEAD (Node) → Node.")
