"""What must hold between a port and Linux on x86-64, and what is the POSIX back end's alone."""

import json
import sys
from pathlib import Path

import pytest

from chance import about
from harness import POSIX, QEMU, ROOT, VMPROF, WINDOWS, report, run, vmprof, write_script
from stacks import named_stacks, seconds_in

HOST_VMPROF = ROOT / "build" / "release" / "python" / "vmprof" / "vmprof"
for_ports = pytest.mark.skipif(not (WINDOWS or QEMU or POSIX), reason="is for the ports")
for_posix = pytest.mark.skipif(not POSIX, reason="is for `make test-posix`")

TWO_LOOPS = """
    import random, time
    from work import spin
    random.seed(1)  # Rounds of one length could keep step with the tick.
    def short(): spin(random.uniform(0.015, 0.035))
    def long(): spin(random.uniform(0.05, 0.1))
    used = {short: 0, long: 0}
    while sum(used.values()) < SECONDS:
        for function in used:
            start = time.thread_time()
            function()
            used[function] += time.thread_time() - start
    time.sleep(0.2)
    print(used[short] / sum(used.values()))
"""


@pytest.mark.core
@pytest.mark.skipif(not (QEMU or POSIX), reason="is for the ports that signal")
def test_shares_are_within_five_points(python):
    # Samples are evenly spaced, so only the ends of 30 calls are in doubt: by under one point.
    script = write_script(TWO_LOOPS.replace("SECONDS", "3"))
    expected, stacks = float(python.record(script).stdout), named_stacks()
    short, long = seconds_in(stacks, "short"), seconds_in(stacks, "long")
    assert short / (short + long) == pytest.approx(expected, abs=0.05)
    assert short + long == about(3)


@for_ports
@pytest.mark.core
@pytest.mark.skipif(not HOST_VMPROF.exists(), reason="needs the host's own build too")
def test_profiles_read_the_same_here_and_on_the_host(python):
    script = write_script(TWO_LOOPS.replace("SECONDS", "0.2"))
    python.record(script, output="port.vmprof")
    python("-m", "vmprof", "-o", "port.prof", script)
    run(HOST_VMPROF, "record", "-o", "host.vmprof", "--", sys.executable, script)
    # Debug information is at hand on one side only. Converting adds it to the file.
    vmprof("convert", "port.vmprof", "-o", "port.vmprof")
    run(HOST_VMPROF, "convert", "host.vmprof", "-o", "host.vmprof")
    for profile in ("port.vmprof", "port.prof", "host.vmprof"):
        for ending in ("folded", "speedscope.json", "callgrind"):
            vmprof("convert", profile, "-o", f"out.{ending}")
            on_port = Path(f"out.{ending}").read_bytes()
            run(HOST_VMPROF, "convert", profile, "-o", f"out.{ending}")
            assert on_port == Path(f"out.{ending}").read_bytes() != b""
        on_host = json.loads(run(HOST_VMPROF, "report", "--json", profile).stdout)
        assert report(profile)["functions"] == on_host["functions"] != []


@for_posix
@pytest.mark.core
def test_frame_records_give_only_calls_that_were_made():
    source = """
        #include <time.h>
        #define KEPT __attribute__((noinline, noclone))
        volatile int sink;
        KEPT void leaf(void) { for (int i = 0; i < 8; i++) sink++; }
        KEPT void left(void) { leaf(); sink++; }
        KEPT void right(void) { left(); sink++; }
        KEPT static void unexported(void) { right(); sink++; }
        int main(void) {
            while (clock() < CLOCKS_PER_SEC)
                for (int i = 0; i < 100000; i++) unexported();
        }
    """
    flags = ["-O2", "-fno-omit-frame-pointer", "-momit-leaf-frame-pointer", "-rdynamic"]
    run("cc", *flags, write_script(source, "calls.c"), "-o", "calls")
    vmprof("record", "-o", "out.vmprof", "--", "./calls")
    path, stacks = ["main", "calls+", "right", "left", "leaf"], named_stacks()
    for frames, _ in stacks:
        if {"right", "left", "leaf"} & set(frames):
            found = [frame.partition("0x")[0] for frame in frames[frames.index("main") :]]
            assert found == path[: len(found)]
    assert seconds_in(stacks, "main", "leaf") > 0.2


@for_posix
@pytest.mark.core
def test_what_the_posix_back_end_lacks_is_named(python):
    python.record("-c", "import work; work.spin(0.1)")
    assert "a wait for the GIL or a lock" in " ".join(vmprof("report", "out.vmprof").stdout.split())
    refusal = python("-c", "import vmprof; vmprof.allow_attach()", status=1).stderr
    assert "attaching to a running process works only on Linux" in refusal
    assert "only on Linux" in vmprof("record", "--heap", "true", status=2).stderr


@for_posix
@pytest.mark.core
def test_python_is_entered_without_a_preloaded_library_as_on_macos(python):
    write_script("import work\ndef in_child(): work.spin(0.3)\nin_child()", "child.py")
    script = write_script("""
        import os, subprocess, sys, work
        def in_parent(): work.spin(0.3)
        in_parent()
        subprocess.run(["sh", "-c", '"$0" child.py', sys.executable], check=True)
        print(sys.path, [name for name in os.environ if name.startswith(("LD_", "DYLD_"))])
    """)
    shim = ["sh", "-c", 'exec "$0" "$@"', python.executable, script]
    result = run(f"{VMPROF}-without-preload", "record", "-o", "out.vmprof", "--", *shim)
    assert (result.stdout, result.stderr) == (run(*shim).stdout, "")
    for function in ("in_parent", "in_child"):
        assert seconds_in(named_stacks(), function) == about(0.3)
