"""`vmprof attach --children` follows workers, present and future."""

import pytest

from harness import report, write_script
from stacks import named_stacks, seconds_in
from targets import Attach, needs_linux

pytestmark = needs_linux

FAMILY = """
    import os, subprocess, sys
    from work import spin
    def forked(work):
        return os.fork() or work() or os._exit(0)
    def program(name):
        return [sys.executable, "-c", f"import work\\ndef {name}(): work.spin(0.3)\\n{name}()"]
    def present(): os.read(reader, 1), spin(0.3)
    def future(): spin(0.3)
    def parent_of_grandchild(): os.waitpid(forked(grandchild), 0)
    def grandchild(): spin(0.3)
    def replaced(): spin(0.05), os.execv(sys.executable, program("after_exec"))
    reader, writer = os.pipe()
    forked(present)
    print("ready", flush=True)
    input()
    os.write(writer, b"x")
    forked(future), forked(replaced), forked(lambda: parent_of_grandchild() and None)
    subprocess.run(program("after_vfork"))
    for _ in range(4):
        os.wait()
"""
CHILDREN = ["present", "future", "grandchild", "after_exec", "after_vfork"]


def record(app, *flags):
    with Attach(*flags, app.pid) as attach:
        app.finish("\n")
        assert attach.wait() == (0, "")
    assert report("out.vmprof")["complete"]
    return named_stacks()


def test_every_kind_of_child(start_target, python):
    stacks = record(start_target(python.executable, write_script(FAMILY)), "--children")
    seconds = {name: seconds_in(stacks, name) for name in CHILDREN}
    assert seconds == pytest.approx(dict.fromkeys(CHILDREN, 0.3), abs=0.15)


def test_children_are_left_out_unless_they_are_asked_for(start_target, python):
    app = start_target(python.executable, write_script(FAMILY))
    record(app)
    assert {row["pid"] for row in report("out.vmprof")["processes"]} == {app.pid}


def test_children_that_live_for_a_few_periods(start_target, python):
    source = """
        import os, subprocess
        from work import spin
        def brief(): spin(0.04)
        print("ready", flush=True)
        input()
        for _ in range(25):
            os.waitpid(os.fork() or brief() or os._exit(0), 0)
            subprocess.run("true")
    """
    stacks = record(start_target(python.executable, write_script(source)), "--children")
    assert seconds_in(stacks, "brief") == pytest.approx(1, abs=0.5)


def test_a_python_that_is_met_while_it_is_being_loaded(start_target, each_python):
    source = """
        import os, sys
        input("ready\\n")
        for _ in range(30):
            os.waitpid(os.fork() or os.execv(sys.executable, [sys.executable, "-Sc", ""]), 0)
    """
    app = start_target(each_python.executable, "-u", write_script(source))
    record(app, "--children", "-p", 0.0005)
    assert report("out.vmprof")["warning"] == ""


def test_a_child_that_is_killed_while_it_is_paused_can_be_waited_for(start_target, python):
    source = """
        import os, random, time
        from work import spin
        input("ready\\n")
        for _ in range(100):
            child = os.fork() or spin(1000)
            time.sleep(random.uniform(0, 0.01))
            os.kill(child, 9)
            assert os.waitpid(child, 0) == (child, 9)
    """
    app = start_target(python.executable, "-u", write_script(source))
    record(app, "--children", "-p", 0.0005)


def test_the_recording_goes_on_while_an_orphan_lives(start_target, python):
    source = """
        import os, time
        from work import spin
        def orphan(): spin(0.3)
        parent = os.getpid()
        if os.fork():
            input("ready\\n")
            os._exit(0)
        while os.getppid() == parent:
            time.sleep(0.01)
        orphan()
    """
    stacks = record(start_target(python.executable, "-u", write_script(source)), "--children")
    assert seconds_in(stacks, "orphan") > 0.15


def test_the_time_of_children_too_brief_to_be_found_is_owned_up_to(start_target, python):
    script = write_script("""
        import os, time
        print("ready", flush=True)
        input()
        while sum(os.times()[2:4]) < 1:
            os.fork() or os._exit(0)
            os.wait()
        time.sleep(0.6)
    """)
    record(start_target(python.executable, script), "--children")
    assert "went unrecorded" in report("out.vmprof")["trust"]
