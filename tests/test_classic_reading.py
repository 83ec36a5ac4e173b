"""Reading classic files: the command, read_profile and vmprofshow."""

import gzip
import json
import subprocess
from pathlib import Path

import pytest

from classic_files import LAYOUTS, LINES, MEMORY, REAL_TIME, RPYTHON, ClassicFile, random_profile
from harness import ENVIRONMENT, PYTHONS, SHARED, Python, folded, report, vmprof

REAL = SHARED / "classic-profiles"
needs_real_files = pytest.mark.skipif(not REAL.exists(), reason="needs the real profiles")

FACTS = """
import json, sys, vmprof
from vmprof.reader import LogReader, LogReaderState

def facts(path):
    stats = vmprof.read_profile(path)
    with open(path, "rb") as file:
        reader = LogReader(file, LogReaderState())
        reader.read_all()
    rows = [{"name": stats.adr_dict.get(id, "<unknown code>"), "id": hex(id), "count": count}
            for id, count in stats.functions.items()]
    rows.sort(key=lambda row: (-row["count"], row["name"], int(row["id"], 16)))
    return {
        "version": reader.state.version, "interpreter": stats.interp,
        "period_usec": reader.state.period, "samples": len(stats.profiles),
        "threads": len({sample[2] for sample in reader.state.profiles}),
        "word_size": reader.word_size, "addr_size": reader.addr_size, "top5": rows[:5],
        "top5_named": [row for row in rows if row["name"] != "<unknown code>"][:5],
    }
print(json.dumps({path: facts(path) for path in sys.argv[1:]}))
"""


def simple(samples=4, **options):
    file = ClassicFile(**options)
    file.name(8, "py:main:1:app.py")
    file.name(16, "py:work:5:app.py")
    for n in range(samples):
        file.sample([8, 16] if n else [8], stamp=n * 1_000_000, kib=2048)
    return file


def stacks(path):
    return {";".join(f.split(" ")[0] for f in frames): s for frames, s in folded(path)}


def show(python, *arguments, **options):
    return python("-m", "vmprof.show", *arguments, **options)


@needs_real_files
@pytest.mark.parametrize("name", sorted(PYTHONS))
def test_real_files_give_what_the_original_found(name):
    expected = json.loads((REAL / "EXPECTED.json").read_text())
    found = json.loads(Python(PYTHONS[name])("-c", FACTS, *expected, cwd=REAL).stdout)
    assert found == {path: {key: expected[path][key] for key in found[path]} for path in expected}


@needs_real_files
def test_the_report_agrees_on_real_files():
    for name, expected in json.loads((REAL / "EXPECTED.json").read_text()).items():
        found = report(REAL / name)
        assert (found["samples"], found["complete"]) == (expected["samples"], True), name
        totals = {(f["name"], f["file"], f["line"]): f["total_seconds"] for f in found["functions"]}
        for row in expected["top5_named"]:
            language, function, line, file = row["name"].split(":", 3)
            if language == "py":
                seconds = row["count"] * expected["period_usec"] / 1e6
                assert totals[function, file, int(line)] == pytest.approx(seconds), name


@pytest.mark.parametrize("order", "<>")
@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_version_and_layout(layout, order):
    for version in (0, 1, 3, 4, 5, 6, 7):
        mode = MEMORY if version in (3, 6) else 0
        simple(version=version, mode=mode, layout=layout, order=order).trailer().save("in.prof")
        assert stacks("in.prof") == {"main": 0.001, "main;work": 0.003}, version


@pytest.mark.parametrize("version", [2, 6])
def test_a_jit_frame_is_one_call_and_keeps_what_it_inlined(version):
    file = simple(0, version=version, mode=RPYTHON, interpreter="pypy")
    file.sample([8, 1, 8, 3, 16, 3, 0x9000, 6])
    assert stacks(file.trailer().save("in.prof")) == {"main;work": 0.001}


@pytest.mark.parametrize(
    ("mode", "milliseconds"), [(0, 1 + 1 + 2 + 1), (REAL_TIME, 1 + 1 + 3 + 2.5)]
)
def test_version_7_weighs_samples_by_their_stamps(mode, milliseconds):
    file = simple(0, version=7, mode=mode)
    for thread, stamp in [(1, 0), (2, 1), (1, 3), (2, 3.5)]:
        file.sample([8], thread, stamp=int(stamp * 1e6))
    assert stacks(file.save("in.prof")) == {"main": milliseconds / 1000}


def test_jit_frames_survive_conversion():
    file = simple(0, mode=RPYTHON, interpreter="pypy")
    slots = [8, 3, 16, 3, 4, 6, 8, 3, 4, 6, 16, 1]
    file.sample(slots)
    vmprof("convert", file.trailer().save("in.prof"), "-o", "out.prof")
    assert file.encode_sample(slots) in Path("out.prof").read_bytes()


def test_a_newer_version_is_refused_by_name(python):
    path = ClassicFile(version=8).save("in.prof")
    assert "version 8" in vmprof("report", path, status=1).stderr
    assert "version 8" in show(python, path, "tree", status=1).stderr


@pytest.mark.parametrize(
    "damage",
    [b"\x63", b"\x01\x01\0\0", b"\x02" + bytes(8) + b"\xff" * 7 + b"\x7f", b"\x01" + b"\x02" * 40],
)
def test_damage_keeps_what_precedes_it_and_says_where_it_is(python, damage):
    file = simple()
    where = f"damaged at byte {len(file.bytes)}"
    file.bytes += damage
    file.save("in.prof")
    assert (report("in.prof")["samples"], report("in.prof")["complete"]) == (4, False)
    assert where in " ".join(vmprof("report", "in.prof").stdout.split())
    result = python("-c", "import vmprof; print(len(vmprof.read_profile('in.prof').profiles))")
    assert result.stdout == "4\n" and where in result.stderr
    assert where in show(python, "in.prof", "flat").stderr


def test_a_cut_file_stays_incomplete_when_converted():
    vmprof("convert", simple().save("in.prof"), "-o", "out.prof")
    assert not report("out.prof")["complete"]


def test_read_profile_takes_gzip_other_formats_and_any_pieces(python):
    data = bytes(simple(20_000).trailer().bytes)
    Path("in.prof").write_bytes(data)
    Path("in.gz").write_bytes(gzip.compress(data[:999]) + gzip.compress(data[999:]))
    Path("cut.gz").write_bytes(gzip.compress(data)[:-200])
    vmprof("convert", "in.gz", "-o", "ours.vmprof")
    script = """if True:
        import io, pathlib, pickle, vmprof, vmprof.reader as reader
        class Trickle(io.FileIO):
            def read(self, size): return super().read(7)
        unzipped = reader.gunzip(open("in.gz", "rb"))
        for source in "in.prof", pathlib.Path("in.gz"), "ours.vmprof", Trickle("in.prof"), unzipped:
            stats = pickle.loads(pickle.dumps(vmprof.read_profile(source)))
            tree = pickle.loads(pickle.dumps(stats.get_tree()))
            assert (tree.name, tree.count, tree["work"].count) == ("py:main:1:app.py", 20000, 19999)
        cut = vmprof.read_profile("cut.gz")
        assert 0 < cut.n_samples < 20000 and cut.damage
    """
    python("-c", script)


def test_stats_follow_a_list_that_was_built_or_changed_by_hand(python):
    simple().save("in.prof")
    script = """if True:
        import vmprof
        from vmprof.stats import Node, Stats
        stats = Stats([([1, 2], 1, 1), ([1, 3], 1, 1), ([1], 1, 1)], {1: "a", 2: "b", 3: "c"})
        assert stats.get_tree() == Node(1, "a", 3, {2: Node(2, "b"), 3: Node(3, "c")})
        assert repr(stats.get_tree()) == "<Node: a (3) [(1, b), (1, c)]>"
        assert stats.function_profile(1) == ([(2, 1), (3, 1)], 3)
        stats = vmprof.read_profile("in.prof")
        del stats.profiles[2:]
        assert stats.get_tree().count == 2
    """
    python("-c", script)


def test_vmprofshow_charges_only_native_time_to_the_caller(python):
    file = simple(0)
    file.name(33, "n:list_sort:0:-")
    for slots in [8, 33], [8, 33, 16], [8, 33, 16], [8, 33, 16]:
        file.sample(slots)
    assert show(python, file.save("in.prof"), "flat", "--no-native").stdout.splitlines() == [
        "    75.000% - work:app.py:5",
        "    25.000% - main:app.py:1",
    ]


def test_vmprofshow_keeps_names_as_text(python):
    file = ClassicFile(mode=LINES)
    file.name(8, b"py:<b>\x1b[2J\xff:1:C:\\src\\app.py")
    file.sample([8, 2**40])
    file.save("in.prof")
    for mode in "tree", "flat", "lines":
        output = show(python, "in.prof", mode, env={"FORCE_COLOR": ""}).stdout
        assert "<b>\\x1b[2J\\xff" in output and "C:\\src\\app.py" in output and "\x1b" not in output
    assert "&lt;b&gt;" in show(python, "in.prof", "tree", "--html").stdout


def test_vmprofshow_closes_the_html_that_it_prunes(python):
    random_profile(3).save("in.prof")
    page = show(python, "in.prof", "tree", "--html", "--prune_level=2", "--prune_percent=2").stdout
    assert page.count("<details>") == page.count("</details>") == page.count("<summary>") > 1


def test_vmprofshow_fails_on_stderr(python):
    Path("text").write_text("\0not a profile\n")
    for path, cause in [
        ("absent", "No such file"),
        ("text", "not a profile"),
        (simple(0).save("empty.prof"), "empty"),
    ]:
        result = show(python, path, "tree", status=1)
        assert result.stdout == "" and cause in result.stderr and result.stderr.count("\n") == 1
    assert "usage" in show(python, "empty.prof", status=1).stderr
    assert "indent" in show(python, "empty.prof", "tree", "--indent=99", status=2).stderr


def test_vmprofshow_is_quiet_when_its_reader_leaves(python):
    command = [python.executable, "-m", "vmprof.show", simple().save("in.prof"), "tree"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(command, env=ENVIRONMENT, **pipes) as process:
        process.stdout.close()
        assert process.stderr.read() == b""
