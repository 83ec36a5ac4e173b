"""Extension modules, stripped libraries and the threads of libraries."""

import shutil
import threading
from http.server import HTTPServer, SimpleHTTPRequestHandler
from pathlib import Path

from chance import at_least
from harness import ROOT, report, run, vmprof, write_script
from interpreters import require
from stacks import named_stacks, seconds_in
from targets import needs_linux

pytestmark = needs_linux
SOURCES = ROOT / "tests" / "fixtures" / "native"
WORKER = "[worker thread]"
REPEAT = """
    import time
    def repeat(action):
        end = time.process_time() + 0.15
        while time.process_time() < end:
            action()
"""


def build_pools():
    run("cc", "-O1", "-shared", "-fPIC", "-pthread", SOURCES / "pool.c", "-o", "one.so")
    shutil.copy("one.so", "two.so")


def test_workers_are_under_the_line_that_gave_them_work(python):
    build_pools()
    script = """
        import ctypes, threading
        one, two = ctypes.CDLL("./one.so"), ctypes.CDLL("./two.so")
        def first(): one.run(one.first_job, 400, 0)
        def second(): two.run(two.second_job, 400, 0)
        other = threading.Thread(target=second)
        other.start()
        first()
        other.join()
    """
    python.record(write_script(script))
    vmprof("convert", "out.vmprof", "-o", "again.vmprof")
    for stacks in (named_stacks(), named_stacks("again.vmprof")):
        assert seconds_in(stacks, "first", WORKER, "serve", "first_job") > at_least(0.4)
        assert seconds_in(stacks, "second", WORKER, "serve", "second_job") > at_least(0.4)
        assert seconds_in(stacks, "first", "second_job") == 0
        assert seconds_in(stacks, "second", "first_job") == 0
        assert seconds_in(stacks, WORKER, WORKER) == 0


def test_a_worker_that_spins_after_its_job_is_called_so_and_left_apart(python):
    build_pools()
    script = """
        import ctypes, time
        one = ctypes.CDLL("./one.so")
        def give(): one.run(one.first_job, 20, 10_000)
        give()
        end = time.process_time() + 0.5
        while time.process_time() < end:
            time.sleep(0.05)
    """
    python.record(write_script(script))
    stacks = named_stacks()
    assert seconds_in(stacks, "serve", "[spinning]") > 0.25
    assert seconds_in(stacks, "give", "[spinning]") < 0.15
    assert "spinning" in [finding["id"] for finding in report("out.vmprof")["findings"]]


def test_built_in_functions_have_their_python_names(each_python):
    script = """
    import os, random, zlib
    numbers, data = random.sample(range(9999), 9999), os.urandom(99999)
    repeat(lambda: numbers[:].sort())
    repeat(lambda: zlib.compress(data))
    repeat(lambda: zlib.compressobj().compress(data))
    """
    each_python.record(write_script(REPEAT + script))
    stacks = named_stacks()
    for name in ("list.sort", "zlib.compress", "zlib.Compress.compress"):
        assert seconds_in(stacks, "<lambda>", name) > 0
        assert seconds_in(stacks, name, name) == 0


def test_a_stripped_extension_without_unwind_tables(python):
    source = """
        #include <Python.h>
        #define APART __attribute__((noinline)) static void
        APART inner(void) { for (volatile int i = getpid() & 1; i < 99999; i++); }
        APART outer(void) { inner(); getpid(); inner(); __asm__(""); }
        static PyObject *resize(PyObject *self, PyObject *none) { outer(); Py_RETURN_NONE; }
        static PyObject *blur(PyObject *self, PyObject *none) { inner(); Py_RETURN_NONE; }
        static PyMethodDef methods[] = {{"resize", resize, METH_NOARGS}, {0}};
        static PyModuleDef module = {PyModuleDef_HEAD_INIT, "pictures", 0, -1, methods};
        PyMODINIT_FUNC PyInit_pictures(void) {
            PyMethodDef *on_heap = calloc(2, sizeof *on_heap); /* as with pybind11 and PyO3 */
            *on_heap = (PyMethodDef){"blur", blur, METH_NOARGS};
            PyObject *made = PyModule_Create(&module);
            PyModule_AddObjectRef(made, "_native", made); /* as in OpenCV */
            PyModule_AddFunctions(made, on_heap);
            return made;
        }
    """
    include = python("-c", "import sysconfig; print(sysconfig.get_path('include'))").stdout.strip()
    flags = ["-O2", "-s", "-shared", "-fPIC", "-fno-asynchronous-unwind-tables", f"-I{include}"]
    run("cc", *flags, write_script(source, "pictures.c"), "-o", "pictures.so")
    script = "    import pictures; repeat(pictures.blur); repeat(pictures.resize)"
    python.record(write_script(REPEAT + script))
    stacks = named_stacks()
    assert seconds_in(stacks, "repeat", "pictures.blur") > 0.05
    names, seconds = max((s for s in stacks if "pictures.blur" not in s[0]), key=lambda s: s[1])
    assert seconds > 0.02
    assert names[-4:-2] == ["repeat", "pictures.resize"]
    assert names[-2] != names[-1]


BOUND = """
    #include <nanobind/nanobind.h>
    #define WORK(k) { volatile long x = k; while (n--) x = x * k + n; return (long)x; }
    long area(long n) WORK(3)
    long volume(long n) WORK(5)
    struct Box { long grow(long n) WORK(7) };
    NB_MODULE(shapes, m) {
        m.def("area", &area).def("lambda_", [](long n) WORK(9)).def("volume", &volume);
        nanobind::class_<Box>(m, "Box").def(nanobind::init<>()).def("grow", &Box::grow);
        m.def_submodule("inner").def("deep", [](long n) WORK(11));
    }
"""


def test_a_stripped_nanobind_module(python):
    require(python, "nanobind")
    asked = "import nanobind as n, sysconfig as s; print(n.source_dir(), s.get_path('include'))"
    sources, include = map(Path, python("-c", asked).stdout.split())
    folders = [include, sources.parent / "include", sources.parent / "ext/robin_map/include"]
    flags = ["-std=c++17", "-s", "-shared", "-fPIC", "-fvisibility=hidden"]
    flags += [f"-I{folder}" for folder in folders]
    run("c++", *flags, write_script(BOUND, "m.cpp"), sources / "nb_combined.cpp", "-o", "shapes.so")
    script = """
    import shapes
    def area(): shapes.area(999_999)
    def volume(): shapes.volume(999_999)
    def lambda_(): shapes.lambda_(999_999)
    def grow(): shapes.Box().grow(999_999)
    def deep(): shapes.inner.deep(999_999)
    for action in area, volume, lambda_, grow, deep: repeat(action)
    """
    python.record(write_script(REPEAT + script))
    stacks = named_stacks()
    for name in ("shapes.area", "shapes.volume", "shapes.lambda_", "Box.grow", "inner.deep"):
        caller = name.partition(".")[2]
        assert seconds_in(stacks, name) == seconds_in(stacks, caller, name) > 0


def test_a_greenlets_stack_begins_with_its_own_function(python):
    script = """
    import greenlet
    def body():
        main.switch()
        repeat(lambda: sum(range(9999)))
    main, other = greenlet.getcurrent(), greenlet.greenlet(body)
    sorted([1], key=lambda _: other.switch())
    other.switch()
    """
    python.record(write_script(REPEAT + script))
    inside = [(names, seconds) for names, seconds in named_stacks() if "body" in names]
    assert {names[0] for names, _ in inside} == {"body"}
    assert seconds_in(inside, "repeat") > at_least(0.15)


def test_debuginfod_names_a_stripped_program_only_when_asked():
    build_id = "0123456789abcdef" * 2
    served = Path("buildid", build_id, "debuginfo")
    served.parent.mkdir(parents=True)
    flags = ["-O2", "-g", "-pthread", f"-Wl,--build-id=0x{build_id}"]
    run("cc", *flags, SOURCES / "program.c", "-o", served)
    run("strip", served, "-o", "program")
    # These files are all of the protocol. elfutils' server could not be kept to loopback.
    with HTTPServer(("127.0.0.1", 0), SimpleHTTPRequestHandler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        off = {"DEBUGINFOD_URLS": "", "DEBUGINFOD_CACHE_PATH": str(Path("cache").resolve())}
        on = {**off, "DEBUGINFOD_URLS": f"http://127.0.0.1:{server.server_port}", "no_proxy": "*"}
        vmprof("record", "-q", "-o", "out.vmprof", "--", "./program", env=on)
        assert "scramble" not in vmprof("report", "out.vmprof", env=off).stdout
        assert not Path("cache").exists()
        vmprof("convert", "out.vmprof", "-o", "named.vmprof", env=on)
        server.shutdown()
    functions = {function["name"]: function for function in report("named.vmprof")["functions"]}
    assert Path(functions["compare"]["file"]).name == "program.c"
    assert functions["scramble"]["line"] == 7
