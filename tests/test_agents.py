"""JIT code as perf and OProfile get to see it."""

import errno
import os
import re
import shutil
from pathlib import Path

import pytest

import consumers
from harness import PROGRAMS, run

PERF_MAP, JITDUMP, OPROFILE = range(3)


@pytest.fixture
def drive(installed):
    program = installed.compile(PROGRAMS / "vm" / "agents.c")
    return lambda agent, steps, **env: run(program, agent, *steps.split(), env=env).stdout


@pytest.fixture
def oprofile(drive):
    run("cc", "-shared", "-fPIC", PROGRAMS / "vm" / "opagent.c", "-o", "libopagent.so.1")
    return lambda steps, **env: drive(OPROFILE, steps, LD_LIBRARY_PATH=os.getcwd(), **env)


def take_map(pid):
    path = Path(f"/tmp/perf-{pid}.map")
    lines = path.read_text().splitlines()
    path.unlink()
    return [line.split(" ", 1)[1] for line in lines]


def test_oprofile_is_told_everything(oprofile):
    output = oprofile("available first open second remove close first")
    assert output.splitlines() == [
        "available 1",
        "first 0",
        "op open",
        "op code toy::a:b c x.toy:1 +0 firstblk",
        "op lines 0=x.toy:1 1=x.toy:2 3=y.toy:9 5=x.toy:2 7=x.toy:1",
        "open 0",
        "op code toy::stub +8 secondbk",
        "second 0",
        "op unload +0",
        "remove 0",
        "op close",
        "close 0",
        "first 0",
    ]


@pytest.mark.parametrize(
    ("call", "step"),
    [
        ("open", "open"),
        ("code", "first"),
        ("lines", "first"),
        ("unload", "remove"),
        ("close", "close"),
    ],
)
def test_a_failure_of_oprofile_carries_errno(oprofile, call, step):
    output = oprofile("open first remove close", FAIL=call)
    assert f"\n{step} -4 errno {errno.EWOULDBLOCK} op_" in output
    assert step == "remove" or "\nremove 0" in output


@pytest.mark.skipif(shutil.which("operf") is not None, reason="OProfile is installed")
def test_a_missing_oprofile_is_no_error(drive):
    assert drive(OPROFILE, "available first remove") == "available 0\nfirst 0\nremove 0\n"
    assert drive(OPROFILE, "open").startswith("open -5 this system does not have OProfile")


def test_misuse_is_refused(drive):
    output = drive(JITDUMP, "close open open close", JITDUMPDIR=".")
    assert [line.split()[1] for line in output.splitlines()] == ["-2", "0", "-2", "0"]
    assert drive(7, "available open") == "available 0\nopen -1 7 is not an agent\n"
    assert drive(JITDUMP, "open", JITDUMPDIR="gone").startswith(f"open -4 errno {errno.ENOENT} ")


def test_a_daemon_gets_its_own_map_and_keeps_its_descriptors(drive):
    parent, child = re.findall(
        r"pid (\d+)", drive(PERF_MAP, "open first pid fork daemon second pid")
    )
    assert take_map(parent) == ["8 toy::a:b c x.toy:1"]
    assert take_map(child) == ["8 toy::a:b c x.toy:1", "8 toy::stub"]
    assert Path("own.txt").read_text() == ""


@pytest.mark.parametrize(
    ("steps", "lines"),
    [
        ("earlier another open second another", ["another", "another", "toy::stub", "another"]),
        ("earlier open another second", ["another", "toy::stub"]),
    ],
)
def test_a_map_is_shared_with_another_jit_but_not_with_an_earlier_process(drive, steps, lines):
    assert take_map(drive(PERF_MAP, f"{steps} pid").split()[-1]) == [f"8 {name}" for name in lines]


@pytest.mark.parametrize(
    ("steps", "failure"),
    [
        ("another open", f"open -4 errno {errno.EEXIST} another JIT in this process"),
        ("open another first close", f"first -4 errno {errno.ESTALE}"),
        ("open close another open", f"open -4 errno {errno.EEXIST}"),
    ],
)
def test_another_jits_dump_is_left_to_it(drive, steps, failure):
    assert failure in drive(JITDUMP, steps, JITDUMPDIR=".")
    assert [path.read_text() for path in Path().glob("jit-*.dump")] == ["1000 8 another\n"]


def test_a_dump_that_nobody_writes_is_replaced(drive):
    assert "-4" not in drive(JITDUMP, "earlier open close open first close", JITDUMPDIR=".")
    [dump] = Path().glob("jit-*.dump")
    assert dump.read_bytes().count(b"DTiJ") == 1 and b"another" not in dump.read_bytes()


def perf(*arguments):
    here = {"HOME": os.getcwd(), "JITDUMPDIR": os.getcwd()}
    return run("perf", *arguments, env=here).stdout


@pytest.fixture
def perf_record(installed):
    record = ["record", "-e", "cpu-clock:u", "-F", "499", "-k", "1", "-N", "-o", "perf.data", "--"]
    if run(consumers.program("perf"), *record, "true", status=None).returncode:
        pytest.skip("perf may not record here")
    return lambda *arguments: perf(*record, installed.example("toy"), *arguments)


def test_perf_reads_the_map(perf_record):
    Path("a.toy").write_text("def hot\n work 150000000\ndef main\n call hot\n yield\n")
    perf_record("-j", "-m", "a.toy")
    samples = perf("script", "-i", "perf.data", "-F", "pid,ip,sym").splitlines()
    take_map(samples[0].split()[0])
    assert sum("toy::hot a.toy:1" in sample for sample in samples) > len(samples) / 2


def test_perf_reads_the_jitdump_with_lines_and_reused_addresses(perf_record):
    Path("a.toy").write_text(
        "def one\n work 80000000\ndef two\n work 80000000\n"
        "def main\n call one\n reload one\n call two\n"
    )
    perf_record("-j", "-d", "a.toy")
    perf("inject", "--jit", "-i", "perf.data", "-o", "named.data")
    table = perf("report", "-i", "named.data", "--stdio", "--sort", "sym,srcline")
    for name, line in ("one", 2), ("two", 4):
        assert float(re.search(rf"([\d.]+)% .*toy::{name} .* a\.toy:{line}\b", table)[1]) > 20
