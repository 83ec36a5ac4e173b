"""What `vmprof attach` records of an unprepared process."""

import json
import os
import shutil
from pathlib import Path

import pytest

from chance import about, at_least, margin
from harness import PROGRAMS, folded, report, run, vmprof, write_script
from interpreters import EVERYTHING, KINDS, SERIES, at, has, without_folders
from stacks import impossible_stacks, named_stacks, seconds_in
from targets import (
    BUSY,
    STUCK,
    WITHOUT_VMPROF,
    Attach,
    attach_for,
    children_of,
    cpu_seconds_of,
    let_run,
    need_namespaces,
    needs_linux,
    share_of,
)

pytestmark = needs_linux
# test_dump.py reads every other release from outside.
EVERY_PYTHON = SERIES | {"debian": KINDS["debian"]}
OFTEN = ["-p", 0.001]


def any_stack(view, *wanted):
    return any(has(without_folders(frames), *wanted) for frames, _ in folded("out.vmprof", *view))


@pytest.mark.parametrize("name", EVERY_PYTHON)
def test_lines_native_frames_waits_holders_and_tasks(start_target, name):
    source = f"print('ready', flush=True); input(); import runpy; runpy.run_path('{EVERYTHING}')"
    app = start_target(EVERY_PYTHON[name], "-c", source, "record", env=WITHOUT_VMPROF)
    with Attach(*OFTEN, app.pid) as attach:
        app.finish("\n")
        assert attach.wait() == (0, "")
    assert report("out.vmprof")["warning"] == ""
    assert any_stack([], at("Shop.count", "sorts"), at("Shop.weigh", "weighs"))
    assert any_stack([], at("collect", "collects"), "[garbage collection]")
    assert any_stack(["--wall"], "[task block]", at("block", "blocks"))
    assert any_stack(["--awaiting"], "[task serve]", "[task fetch]", at("fetch", "fetches"))
    for names, _ in named_stacks():
        if "Shop.weigh" in names:
            between = names[names.index("Shop.count") + 1 : names.index("Shop.weigh")]
            assert any("sort" in name for name in between), names
    findings = report("out.vmprof", "--wall", "--thread", "wants lock 0")["findings"]
    held = f'thread "holds lock 0" held it in {at("hold", "holds")}'
    assert any(held in finding["text"] for finding in findings), findings


@pytest.mark.parametrize("name", SERIES)
def test_every_stack_existed(start_target, name):
    program = "import call_graph, json; print('ready'); "
    program += "print(json.dumps(call_graph.trace_stacks())); call_graph.main('run', 1000)"
    app = start_target(SERIES[name], "-uc", program)
    possible = json.loads(app.process.stdout.readline())
    attach_for(0.3, app.pid, "-p", 0.0005)
    impossible, seconds = impossible_stacks("out.vmprof", possible)
    assert impossible == {}
    assert seconds > at_least(0.3)


STEPS = """
    import collections, json, random, time
    from work import spin
    def first(): spin(0.001 * random.uniform(0.5, 1.5))
    def second(): spin(0.003 * random.uniform(0.5, 1.5))
    def rest(): time.sleep(0.004 * random.uniform(0.5, 1.5))
    cpu, wall = collections.Counter(), collections.Counter()
    print("ready", flush=True)
    input()
    for _ in range(300):
        for step in first, second, rest:
            start = time.thread_time(), time.perf_counter()
            step()
            cpu[step.__name__] += time.thread_time() - start[0]
            wall[step.__name__] += time.perf_counter() - start[1]
    print(json.dumps([cpu, wall]))
"""


def test_shares_agree_with_the_programs_stopwatch(start_target, python):
    app = start_target(python.executable, write_script(STEPS))
    with Attach("-p", 0.002, app.pid) as attach:
        cpu, wall = json.loads(app.finish("\n"))
        assert attach.wait() == (0, "")
    # 600 samples give a share a standard error of two points.
    for view, clock, steps in ([], cpu, ["first", "second"]), (["--wall"], wall, ["rest"]):
        stacks = named_stacks("out.vmprof", *view)
        seconds = {step: seconds_in(stacks, step) for step in clock}
        if view and wall["second"] > 1.2 * cpu["second"]:
            pytest.skip("the machine has no CPU to spare")
        assert sum(seconds.values()) == pytest.approx(sum(clock.values()), rel=0.15)
        for step in steps:
            share = seconds[step] / sum(seconds.values())
            assert share == pytest.approx(clock[step] / sum(clock.values()), abs=0.15), step


def test_time_from_before_the_command_is_left_out(start_target, python):
    app = start_target(python.executable, write_script(BUSY))
    let_run(0.3, app.pid)
    before = cpu_seconds_of(app.pid)
    attach_for(0.2, app.pid)
    used = cpu_seconds_of(app.pid) - before
    assert at_least(0.2) < report("out.vmprof")["cpu_seconds"] < used + margin(0.2)


def test_short_threads_keep_their_time(start_target, python):
    source = """
        import threading
        from work import spin
        def brief(): spin(0.003)
        print("ready", flush=True)
        input()
        for _ in range(300):
            thread = threading.Thread(target=brief)
            thread.start(), thread.join()
    """
    app = start_target(python.executable, write_script(source))
    with Attach("-p", 0.005, app.pid) as attach:
        app.finish("\n")
        assert attach.wait() == (0, "")
    assert seconds_in(named_stacks(), "brief") == about(0.9, brief=True)


def test_a_thread_that_has_long_been_idle_is_sampled_as_soon_as_it_runs(start_target, python):
    source = """
        import threading, time
        from work import spin
        def serve(delay):
            time.sleep(delay)
            spin(0.02)
        input("ready\\n")
        for turn in range(16):
            threading.Thread(target=serve, args=[1.2 + turn * 0.06]).start()
    """
    app = start_target(python.executable, "-u", write_script(source))
    with Attach(*OFTEN, app.pid) as attach:
        app.finish("\n")
        assert attach.wait() == (0, "")
    assert seconds_in(named_stacks(), "serve", "spin") == about(16 * 0.02)


def test_labels(start_target, each_python):
    source = BUSY.replace("\nspin()", "\nimport vmprof\nwith vmprof.labels(route='home'): spin()")
    app = start_target(each_python.executable, write_script(source))
    attach_for(0.15, app.pid)
    assert seconds_in(named_stacks("out.vmprof", "--label", "route=home"), "spin") > at_least(0.15)


@pytest.mark.skipif(not shutil.which("lua5.4"), reason="needs lua5.4")
@pytest.mark.parametrize("flags", [[], ["--no-native"]])
def test_lua(start_target, flags):
    source = "local function spin()\nwhile true do end\nend\nprint('ready') io.flush() spin()"
    app = start_target("lua5.4", write_script(source, "app.lua"))
    attach_for(0.15, app.pid, *flags)
    assert share_of("spin") > 0.9
    assert any_stack([], "main chunk (app.lua:4)", "spin (app.lua:2)")


def build_native_target(folder):
    source = PROGRAMS / "native_target.c"
    os.mkdir(folder)
    run("cc", "-DLIBRARY", "-shared", "-fPIC", "-o", f"{folder}/libspin.so", source)
    run("cc", "-o", f"{folder}/program", source, f"-L{folder}", "-lspin", "-Wl,-rpath,$ORIGIN")


def assert_native_frames_are_named(*more):
    wanted = ["main", "in_program", "in_library", *more]
    assert seconds_in(named_stacks(), *wanted) > at_least(0.15), named_stacks()


@pytest.mark.parametrize("change", ["none", "deleted", "replaced"])
def test_a_native_program_and_its_library(start_target, change):
    build_native_target("app")
    app = start_target("app/program")
    for path in [] if change == "none" else ["app/program", "app/libspin.so"]:
        os.remove(path)
        if change == "replaced":
            shutil.copy(KINDS["debian"], path)
    attach_for(0.15, app.pid)
    # Only root can open a deleted library. For others, its exported names are read from memory.
    assert_native_frames_are_named(*["hidden_in_library"] * (change == "none" or not os.geteuid()))


# The files of the folder `app` are at a path that the host does not have.
CONTAINER = """
    mkdir root && mount -t tmpfs none root && cp -r app root/inside && rm -r app
    for each in /bin /lib* /usr /proc; do mkdir root$each && mount --rbind $each root$each; done
    exec unshare --root=root --wd=/inside "$@"
"""


def start_in_container(start_target, *command):
    need_namespaces()
    app = start_target("unshare", "-Urmpf", "--mount-proc", "sh", "-ec", CONTAINER, "-", *command)
    [app.inner_pid] = children_of(app.pid)
    app.folder = Path(f"/proc/{app.inner_pid}")
    return app


def test_a_native_program_in_a_container(start_target):
    build_native_target("app")
    attach_for(0.15, start_in_container(start_target, "./program").inner_pid)
    assert_native_frames_are_named("hidden_in_library")


def test_a_python_in_a_container(start_target):
    os.mkdir("app")
    write_script(STUCK, "app/app.py")
    app = start_in_container(start_target, KINDS["debian"], "app.py")
    app.settle()
    dump = vmprof("dump", app.inner_pid).stdout
    assert 'thread "payer" waits in pay (app.py:7) for a lock that thread "refunder" holds' in dump
    assert "300 tasks: suspended" in dump


def test_two_commands_at_once(start_target, python):
    app = start_target(python.executable, write_script(BUSY))
    with Attach(*OFTEN, app.pid), Attach(*OFTEN, app.pid, output="second.vmprof"):
        let_run(0.2, app.pid)
        assert "spin (app.py:" in vmprof("dump", app.pid).stdout
    for profile in "out.vmprof", "second.vmprof":
        assert seconds_in(named_stacks(profile), "spin") > at_least(0.2)
    app.finish()


def test_a_process_under_record_can_be_attached_to(start_target, python):
    source = BUSY.replace('"ready"', '"ready\\n", os.getpid(), sep=""')
    recorder = python.recorder("-q", output="own.vmprof")
    app = start_target(*recorder, python.executable, write_script(source))
    attach_for(0.2, int(app.process.stdout.readline()))
    app.finish()
    assert share_of("spin") > 0.8 and share_of("spin", "own.vmprof") > 0.3


def test_it_is_followed_through_an_exec(start_target, python):
    app = start_target(
        "sh", "-c", 'echo ready; read line; exec "$@"', "-", python.executable, write_script(BUSY)
    )
    with Attach(app.pid):
        assert app.ask("") == "ready"
        let_run(0.3, app.pid)
    assert seconds_in(named_stacks(), "spin") > at_least(0.3)


def test_another_format_and_the_report(start_target, python):
    app = start_target(python.executable, write_script(BUSY))
    assert "spin" in vmprof("attach", "-d", 0.5, "-o", "app.pb.gz", "-s", app.pid).stdout
    assert Path("app.pb.gz").read_bytes().startswith(b"\x1f\x8b")
