"""Code that JITs make, through the interfaces by which they tell debuggers and perf of it."""

import subprocess
from pathlib import Path

import pytest

from harness import ROOT, report, run, vmprof, write_script
from stacks import named_stacks, seconds_in
from targets import NOBODY, needs_linux, needs_root

pytestmark = needs_linux
SOURCES = ROOT / "tests" / "fixtures" / "native"


def build_jit(endless=False):
    run("cc", "-O2", SOURCES / "jit.c", "-o", "jit")
    for name in ("heavy", "light"):
        symbol = f'-DNAME="_ZN4shop5{name}B2v1B8c8tJTIeFEx"'  # as numba spells shop.heavy
        flags = ["-O2", "-fomit-frame-pointer", "-fno-stack-protector", f"-DENDLESS={endless:d}"]
        run("cc", "-c", *flags, symbol, SOURCES / "jit_kernel.c", "-o", f"{name}.o")


def record(*command):
    """Its first line of output is its pid."""
    pid = vmprof("record", "-q", "-o", "out.vmprof", "--", *command).stdout.split()[0]
    Path(f"/tmp/perf-{pid}.map").unlink(missing_ok=True)
    return named_stacks()


def share(stacks, *names):
    return seconds_in(stacks, *names) / seconds_in(stacks)


def source_of(name):
    function = next(f for f in report("out.vmprof")["functions"] if f["name"] == name)
    return Path(function["file"]).name, function["line"]


def assert_named_as_they_ran(stacks, least):
    assert share(stacks, "call_heavy", "light") == share(stacks, "call_light", "heavy") == 0
    assert share(stacks, "main", "call_heavy", "heavy") > 0.75 * least
    assert share(stacks, "main", "call_light", "light") > 0.25 * least


@pytest.mark.parametrize("way", ["gdb", "map", "dump"])
def test_code_at_a_reused_address_is_named_by_what_was_there(way):
    build_jit(endless=way == "gdb")
    # What a map has gained since it was last read has no certain name, and passes may be late.
    assert_named_as_they_ran(record("./jit", way, 4), 0.3 if way == "map" else 0.6)
    if way == "dump":
        assert source_of("heavy") == ("kernel.src", 7)


@pytest.mark.parametrize("way", ["gdb", "dump"])
def test_attached(way):
    build_jit(endless=way == "gdb")
    with subprocess.Popen(["./jit", way, "1000"], stdout=subprocess.PIPE) as jit:
        try:
            jit.stdout.readline()
            vmprof("attach", "-d", "1.5", "-p", "0.002", "-o", "out.vmprof", jit.pid)
        finally:
            jit.kill()
    assert_named_as_they_ran(named_stacks(), 0.2)


def test_a_map_that_is_written_at_exit():
    build_jit()
    assert share(record("./jit", "late", 2), "main", "call_heavy", "Shop.heavy") > 0.8


def test_code_that_nothing_tells_of_has_its_callers_and_is_one_function():
    build_jit()
    assert share(record("./jit", "secret", 1), "main", "[generated code]") > 0.8
    names = [function["name"] for function in report("out.vmprof")["functions"]]
    assert names.count("[generated code]") == 1


@pytest.mark.parametrize(
    ("spoil", "name"),
    [
        ("true", "planted"),
        pytest.param(f"chown {NOBODY} $map", "[generated code]", marks=needs_root),
        ("touch -d yesterday $map", "[generated code]"),
        ("head -c 300000 /dev/urandom > $map", "[generated code]"),
        ("truncate -s 100G $map", "[generated code]"),
        ("rm $map; mkfifo $map", "[generated code]"),
    ],
)
def test_a_bad_map_costs_only_names(spoil, name):
    build_jit()
    plant = "map=/tmp/perf-$$.map; echo 2000000000 10000 planted > $map"
    assert share(record("sh", "-c", f"{plant}; {spoil}; exec ./jit secret 1"), "main", name) > 0.7


CALLBACKS = """
    import os, time
    print(os.getpid())
    def leaf(x):
        return x * x % 7
    def heavy(_):
        total = 0
        for i in range(100_000):
            total += leaf(i)
        return total
    end = time.process_time() + 0.5
    while time.process_time() < end:
        [1].sort(key=heavy)
"""


@pytest.mark.parametrize("words", [["PYTHON_JIT=1"], ["PYTHONPERFSUPPORT=1"]])
def test_cpythons_own_generated_code_is_the_functions_time(python, words):
    stacks = record("env", *words, python.executable, write_script(CALLBACKS))
    assert share(stacks, "<module>", "list.sort", "heavy") > 0.8
    assert share(stacks, "[generated code]") + share(stacks, "[unknown frames]") < 0.05
    assert not any("py::" in name for names, _ in stacks for name in names)


JAVASCRIPT = """
    console.log(process.pid);
    function heavy(n) { let x = 1; while (n--) x = (x * 31 + n) % 1000003; return x; }
    function main() { while (process.cpuUsage().user < 700000) heavy(3000000); }
    main();
"""


def test_node():
    script = write_script(JAVASCRIPT, "app.js")
    options = ["--perf-basic-prof", "--interpreted-frames-native-stack", "--no-turbo-inlining"]
    assert share(record("node", *options, script), "main", "heavy") > 0.5
    assert source_of("heavy") == ("app.js", 3)
    record("node", script)
    assert any("--perf-basic-prof" in found["text"] for found in report("out.vmprof")["findings"])
