"""Code that JITs make, through the interfaces by which they tell debuggers and perf of it."""

import subprocess
from pathlib import Path

import pytest

from harness import ROOT, report, run, vmprof, write_script
from stacks import named_stacks, seconds_in
from targets import NOBODY, attach_for, needs_linux, needs_root

pytestmark = needs_linux
SOURCES = ROOT / "tests" / "fixtures" / "native"


def build_jit(*options, endless=False, source=SOURCES / "jit_kernel.c"):
    run("cc", "-O2", SOURCES / "jit.c", "-o", "jit")
    for name in ("heavy", "light"):
        symbol = f'-DNAME="_ZN4shop5{name}B2v1B8c8tJTIeFEx"'  # as numba spells shop.heavy
        flags = ["-O2", "-fomit-frame-pointer", "-fno-stack-protector", f"-DENDLESS={endless:d}"]
        run("cc", "-c", *flags, *options, symbol, source, "-o", f"{name}.o")


def remove_map(pid):
    Path(f"/tmp/perf-{pid}.map").unlink(missing_ok=True)


def record(*command):
    """Its first line of output is its pid."""
    remove_map(vmprof("record", "-q", "-o", "out.vmprof", "--", *command).stdout.split()[0])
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
    stacks = record("./jit", way, 4)
    assert_named_as_they_ran(stacks, 0.6)
    # GDB's interface is read only once the collector has found it.
    assert way == "gdb" or share(stacks, "[generated code]") == 0
    if way == "dump":
        assert source_of("heavy") == ("kernel.src", 7)


def test_a_jitdump_files_unwind_tables():
    build_jit(endless=True)
    assert_named_as_they_ran(record("./jit", "dump", 5), 0.3)


@pytest.mark.parametrize("version", [4, 5])
def test_lines_of_an_object_in_memory(version):
    """The lines are those of a Python file, as numba's are."""
    source = Path("kernels.py").resolve()
    text = (SOURCES / "jit_kernel.c").read_text()
    source.write_text(text)
    loop = 1 + next(i for i, line in enumerate(text.splitlines()) if "volatile" in line)
    build_jit(f"-gdwarf-{version}", "-xc", source=source)
    assert_named_as_they_ran(record("./jit", "gdb", 3), 0.3)
    hottest = report("out.vmprof")["lines"][0]
    assert (hottest["name"], Path(hottest["file"]).resolve(), hottest["line"]) == (
        "heavy",
        source,
        loop,
    )


@pytest.mark.parametrize("way", ["gdb", "map", "dump"])
def test_a_collector_on_a_thread(python, way):
    build_jit(endless=way != "map")
    run("cc", "-O2", "-shared", "-fPIC", SOURCES / "jit.c", "-o", "jit.so")
    script = f"""
        import ctypes, os, vmprof
        main = ctypes.CDLL("./jit.so").main
        vmprof.enable(os.open("out.prof", os.O_WRONLY | os.O_CREAT), period=0.001, native=True)
        main(2, (ctypes.c_char_p * 2)(b"{way}", b"5"))
        vmprof.disable()
    """
    remove_map(python(write_script(script)).stdout.split()[0])
    assert_named_as_they_ran(named_stacks("out.prof"), 0.3)


@pytest.mark.parametrize("way", ["gdb", "map", "dump"])
def test_attached(way):
    build_jit(endless=way != "map")
    with subprocess.Popen(["./jit", way, "1000"], stdout=subprocess.PIPE) as jit:
        try:
            jit.stdout.readline()
            attach_for(1, jit.pid, "-p", "0.002")
        finally:
            jit.kill()
            remove_map(jit.pid)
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


JAVA = """
    import java.net.*;
    class Work {
        public static class First { public static long run(long n) { LOOP } }
        public static class Second { public static long run(long n) { LOOP } }
    }
    class Shop {
        static void call(String name) throws Exception {
            URL[] path = {new java.io.File("classes/").toURI().toURL()};
            try (URLClassLoader loader = new URLClassLoader(path, null)) {
                loader.loadClass(name).getMethod("run", long.class).invoke(null, 15_000_000L);
            }
        }
        static void first() throws Exception { call("Work$First"); }
        static void second() throws Exception { call("Work$Second"); }
        public static void main(String[] none) throws Exception {
            System.out.println(ProcessHandle.current().pid());
            for (int i = 0; i < 5; i++) { first(); System.gc(); second(); System.gc(); }
        }
    }
""".replace("LOOP", "long x = 1; while (n-- > 0) x = (x * 31 + n) % 1000003; return x;")


def test_a_jvm_whose_code_is_freed_and_replaced():
    run("javac", "-d", "classes", write_script(JAVA, "Shop.java"))
    options = ["-XX:+UseSerialGC", "-XX:-UsePerfData", "-Xbatch", "-cp", "classes", "Shop"]
    stacks = record("java", "-XX:+PreserveFramePointer", *options)
    assert share(stacks, "Shop.first", "Work$Second.run") == 0
    assert share(stacks, "Shop.second", "Work$First.run") == 0
    assert share(stacks, "JavaMain", "Shop.main", "Shop.first", "Work$First.run") > 0.1
    assert share(stacks, "JavaMain", "Shop.main", "Shop.second", "Work$Second.run") > 0.1
    assert share(record("java", *options), "Work$First.run") > 0.1
    assert any("FramePointer" in found["text"] for found in report("out.vmprof")["findings"])
