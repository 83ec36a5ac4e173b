"""asyncio's tasks and greenlets, in real programs on every interpreter."""

import re

import pytest

from chance import about
from harness import CPYTHONS, DEFAULT_PYTHON, Python, folded, report, write_script
from interpreters import require

SPIN = """
import asyncio, sys, time, work

def spin(seconds):
    work.spin(seconds)

def run(coroutine):
    if sys.argv[1:] == ["uvloop"]:
        import uvloop
        return uvloop.run(coroutine)
    return asyncio.run(coroutine)
"""


@pytest.fixture(params=[*sorted(CPYTHONS), "uvloop"])
def record_loop(request):
    python = Python(CPYTHONS.get(request.param, DEFAULT_PYTHON))
    if request.param == "uvloop":
        require(python, "uvloop")
    return lambda source: python.record(write_script(SPIN + source), request.param)


def own(stack):
    """The markers and the script's own functions, as one text. uvloop wraps the first task."""
    return " ".join(
        frame.replace("run.<locals>.wrapper", "main")
        if frame[0] == "["
        else frame.split(" ")[0].split(".")[-1]
        for frame in stack
        if frame.startswith("[task") or re.search(r"app\.py:\d+\)", frame)
    )


def by_own_frames(stacks):
    totals = {}
    for stack, seconds in stacks:
        totals[own(stack)] = totals.get(own(stack), 0) + seconds
    return totals


def test_cpu_time_is_under_the_task_that_ran(record_loop):
    record_loop("""
async def numbered():
    spin(0.002)
    await asyncio.sleep(0)
    spin(0.002)

async def named():
    spin(0.004)

async def main():
    await asyncio.gather(*(numbered() for _ in range(25)))
    for i in range(25):
        await asyncio.create_task(named(), name=f"s3 upload-{i} {id(object()) * i + 1:x}")

run(main())
""")
    totals = by_own_frames(folded("out.vmprof"))
    assert {name: seconds for name, seconds in totals.items() if name.endswith("spin")} == {
        "<module> run [task numbered] numbered spin": about(0.1),
        "<module> run [task s3 upload-* *] named spin": about(0.1),
    }


def test_suspended_tasks_are_under_their_chain_of_awaits(record_loop):
    record_loop("""
async def nap():
    await asyncio.sleep(0.7)

async def rows():
    await nap()
    yield

async def streams():
    async for _ in rows():
        pass

async def gathers():
    await asyncio.gather(nap(), nap(), asyncio.gather(nap()))

async def awaits_task():
    await asyncio.create_task(nap())

async def waits():
    await asyncio.wait([asyncio.create_task(nap())])

async def shields():
    await asyncio.shield(nap())

async def times_out():
    await asyncio.wait_for(asyncio.create_task(nap()), 60)

async def groups():
    if sys.version_info < (3, 11):
        return await asyncio.gather(nap(), nap())
    async with asyncio.TaskGroup() as group:
        group.create_task(nap())
        group.create_task(nap())

async def main():
    kinds = streams, gathers, awaits_task, waits, shields, times_out, groups
    await asyncio.gather(*(kind() for kind in kinds))

run(main())
""")
    totals = by_own_frames(folded("out.vmprof", "--awaiting"))
    one = totals["[task main] main [task streams] streams rows nap"]
    assert 0.45 < one < 1.5
    counts = dict(gathers=3, awaits_task=1, waits=1, shields=1, times_out=1, groups=2)
    for name, count in counts.items():
        seconds = totals[f"[task main] main [task {name}] {name} [task nap] nap"]
        assert seconds / one == pytest.approx(count, rel=0.3)
    assert sum(totals.values()) / one == pytest.approx(10, rel=0.3)


def test_a_busy_loop_shows_only_chains_that_existed(each_python):
    each_python.record(
        write_script(
            SPIN
            + """
for kind in "abc":
    exec(compile(f'''
async def {kind}3():
    await asyncio.sleep(0)
async def {kind}2():
    await {kind}3()
async def {kind}1():
    await {kind}2()
    await asyncio.sleep(1e-9)
''', "app.py", "exec"))

async def client(end):
    while time.monotonic() < end:
        for handler in a1, b1, c1:
            await asyncio.create_task(handler())

async def main():
    await asyncio.gather(*(client(time.monotonic() + 0.6) for _ in range(50)))

run(main())
"""
        )
    )
    totals = by_own_frames(folded("out.vmprof", "--awaiting"))
    possible = (
        r"(\[task main\] main ?)?(\[task client\] client ?)?"
        r"(\[task ([abc])1\] \4(1|1 \g<2>|1 \g<2> \g<3>))?"
    )
    possible = possible.replace(r"\g<2>", r"\4[2]").replace(r"\g<3>", r"\4[3]")
    assert [name for name in totals if not re.fullmatch(possible, name)] == []
    assert sum(totals.values()) > 3
    assert "loop_blocked" not in [finding["id"] for finding in report("out.vmprof")["findings"]]


def test_ten_thousand_tasks_are_counted(python):
    python.record(
        write_script("""
        import asyncio

        async def idle(event):
            await event.wait()

        async def main():
            event = asyncio.Event()
            tasks = [asyncio.create_task(idle(event)) for _ in range(10_000)]
            await asyncio.sleep(1.5)
            import os; os._exit(0)

        asyncio.run(main())
        """)
    )
    assert 3_000 < by_own_frames(folded("out.vmprof", "--awaiting"))["[task idle] idle"] < 40_000


def test_a_brief_recording_finds_the_tasks_that_were_there_before(each_python):
    source = """
import asyncio, time, vmprof

async def idle():
    await asyncio.sleep(60)

def look():
    time.sleep(0.05)
    with vmprof.record("out.vmprof"):
        time.sleep(0.02)

async def main():
    tasks = [asyncio.create_task(idle()) for _ in range(1000)]
    await asyncio.to_thread(look)

asyncio.run(main())
"""
    each_python(write_script(source))
    totals = by_own_frames(folded("out.vmprof", "--awaiting"))
    assert totals["[task idle] idle"] / totals["[task main] main"] == pytest.approx(1000, rel=0.01)


def test_greenlets_keep_their_own_stacks(each_python):
    require(each_python, "greenlet")
    each_python.record(
        write_script("""
        import time
        from greenlet import greenlet

        def key_a(item):
            return sum(range(item % 50))

        def key_b(item):
            return sum(range(item % 50))

        def inner_a():
            sorted(range(200), key=key_a)
            b.switch()

        def inner_b():
            sorted(range(200), key=key_b)
            a.switch()

        def run_a():
            while time.thread_time() < end:
                inner_a()

        def run_b():
            while True:
                inner_b()

        end = time.thread_time() + 0.4
        a, b = greenlet(run_a), greenlet(run_b)
        a.switch()
        """)
    )
    stacks = folded("out.vmprof")
    totals = by_own_frames(stacks)
    possible = r"|<module>|run_([ab])( inner_\1( key_\1)?)?"
    assert [name for name in totals if not re.fullmatch(possible, name)] == []
    for kind in "ab":
        assert totals[f"run_{kind} inner_{kind} key_{kind}"] > 0
    # sorted() runs under the function that called it, and over its key.
    places = [
        ([frame[:4] for frame in stack if re.match("run_|inner_|key_|.*sorted", frame)], seconds)
        for stack, seconds in stacks
        if "key_" in own(stack)
    ]
    misplaced = sum(s for order, s in places if order[:2] + order[-1:] != ["run_", "inne", "key_"])
    assert misplaced < 0.02 * sum(seconds for _, seconds in places)
    summary = report("out.vmprof")
    assert summary["lost"] < 0.05 * summary["samples"]


def test_gevent(each_python):
    require(each_python, "gevent")
    each_python.record(
        write_script("""
        from gevent import monkey; monkey.patch_all()
        import gevent, time, work

        def spin():
            work.spin(0.0125)

        def first():
            for _ in range(8):
                spin(); time.sleep(0.001)

        def second():
            for _ in range(24):
                spin(); time.sleep(0.001)

        gevent.joinall([gevent.spawn(first), gevent.spawn(second)], raise_error=True)
        """)
    )
    totals = by_own_frames(folded("out.vmprof"))
    assert {name: seconds for name, seconds in totals.items() if "spin" in name} == {
        "first spin": about(0.1),
        "second spin": about(0.3),
    }
