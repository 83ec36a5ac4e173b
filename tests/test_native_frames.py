"""Native stacks of real programs and stock libraries."""

import ctypes.util
import os
import shutil
from pathlib import Path

import pytest

from harness import ROOT, folded, report, run, vmprof, write_script

SOURCES = ROOT / "tests" / "fixtures" / "native"
# The aim is 99.9%, but a few ticks of these short runs can fall in the loader.
WHOLE = 0.93
needs_libdw = pytest.mark.skipif(not ctypes.util.find_library("dw"), reason="needs libdw")


def build(compiler, source, *flags):
    if not shutil.which(compiler):
        pytest.skip(f"needs {compiler}")
    run(compiler, SOURCES / source, *flags, "-o", "program")


def record():
    vmprof("record", "-o", "out.vmprof", "--", "./program")
    return folded("out.vmprof")


def share(stacks, *parts):
    """The share of the time whose stack has, in this order, a frame that holds each part."""

    def matches(frames):
        remaining = iter(frames)
        return all(any(part in frame for frame in remaining) for part in parts)

    return sum(time for frames, time in stacks if matches(frames)) / sum(t for _, t in stacks)


def test_c_stacks_reach_main_or_the_threads_start():
    build("cc", "program.c", "-O2", "-fomit-frame-pointer", "-pthread")
    stacks = record()
    assert share(stacks, "work (program)") > WHOLE
    assert 0.1 < share(stacks, "main (program)", "work (program)") < 0.9
    assert share(stacks, "work (program)", "(libc.so.6)", "compare (program)") > 0.05
    assert share(stacks, "[unknown frames]") < 1 - WHOLE


def test_cpp_names_are_demangled_and_exceptions_are_walked():
    build("c++", "program.cpp", "-O2")
    stacks = record()
    assert share(stacks, "main (program)") > 0.8  # the rest is the loader, and landing a throw
    assert share(stacks, "main (program)", "shop::Ledger<std::", "__cxa_throw") > 0.1
    assert share(stacks, "_ZN") == 0


@pytest.mark.parametrize(
    ("flags", "name"),
    [([], "Ledger"), (["-Csymbol-mangling-version=v0"], "<program::Ledger>::add")],
)
def test_rust_names_are_demangled(flags, name):
    build("rustc", "program.rs", "-O", *flags)
    stacks = record()
    assert share(stacks, "main (program)", "program::main", name) > 0.8
    assert share(stacks, "_ZN") + share(stacks, "_RN") + share(stacks, "17h") == 0


@needs_libdw
def test_lines_and_inlined_frames_can_be_kept_past_the_next_build():
    build("cc", "program.c", "-O2", "-g", "-pthread", "-Wl,--build-id")
    assert share(record(), "compare (program)", "scramble (program)") > 0.2
    vmprof("convert", "out.vmprof", "-o", "complete.vmprof")

    build("cc", "program.c", "-O1", "-g", "-pthread", "-Wl,--build-id")
    stale = folded("out.vmprof")
    assert share(stale, "scramble") == 0
    assert share(stale, "compare (program)") > 0.05
    functions = {function["name"]: function for function in report("complete.vmprof")["functions"]}
    assert Path(functions["scramble"]["file"]) == SOURCES / "program.c"
    assert functions["scramble"]["line"] == 7


WORKLOADS = {
    "openblas": ("import numpy; a = numpy.ones((400, 400))", "a @ a", ["matmul", "dgemm_kernel"]),
    "numpy": ("import numpy; a = numpy.random.rand(99999)", "numpy.sort(a)", ["_multiarray_umath"]),
    "zlib": ("import os, zlib; a = os.urandom(99999)", "zlib.compress(a)", ["deflate"]),
    "openssl": ("import hashlib; a = bytes(999999)", "hashlib.sha512(a)", ["(libcrypto"]),
    "callback": (
        "from ctypes import *; a = (c_int * 200)(); libc = CDLL(None); "
        "back = CFUNCTYPE(c_int, c_void_p, c_void_p)(lambda x, y: sum(range(500)) & 1)",
        "libc.qsort(a, 200, 4, back)",
        ["ffi_call", "qsort", "<lambda> ("],
    ),
}


@pytest.mark.parametrize("workload", WORKLOADS)
def test_stock_libraries_under_python(python, workload):
    setup, statement, expected = WORKLOADS[workload]
    script = f"""
        import time, vmprof
        {setup}
        def work():
            end = time.process_time() + 0.5
            while time.process_time() < end:
                {statement}
        with vmprof.record("out.vmprof"):
            work()
    """
    python(write_script(script), env={"OPENBLAS_NUM_THREADS": "1"})
    stacks = folded("out.vmprof")
    assert share(stacks, "<module> (", "work (", *expected) > 0.4
    assert share(stacks, "[unknown frames]") < 1 - WHOLE


@needs_libdw
@pytest.mark.skipif(os.geteuid() != 0, reason="needs root")
def test_another_users_program_cannot_have_the_reader_open_a_pipe():
    build("cc", "program.c", "-O2", "-g", "-gsplit-dwarf", "-pthread", "-Wl,--build-id")
    vmprof("record", "-q", "-o", "out.vmprof", "--", "./program")
    [split] = Path().glob("*.dwo")
    split.unlink()
    os.mkfifo(split)
    os.chown("program", 65534, -1)
    assert "program.c:" in vmprof("report", "out.vmprof", timeout=30).stdout
