"""`report` and `convert` on files: formats, filters, terminals and bad input."""

import contextlib
import gzip
import os
import pty
import stat
import subprocess
from pathlib import Path

import pytest

from harness import ENVIRONMENT, FIXTURES, ROOT, VMPROF, folded, report, run, vmprof

FOLDED = """\
<module> (app.py:9);save (app.py:3);deflate (libz.so.1) 3000000
<module> (app.py:10);café (my (old) code/app.py:6) 1000000
"""


def synthesize(path="a.vmprof", **shape):
    run(FIXTURES / "synthesize", path, *(f"{key}={value}" for key, value in shape.items()))
    return path


def total(profile, *flags):
    return report(profile, *flags)["view_seconds"]


def complaint(*arguments, status=1):
    result = vmprof(*arguments, status=status)
    assert result.stdout == "" and result.stderr.count("\n") == 1
    return result.stderr


@pytest.mark.core
def test_version_1_files_stay_readable():
    # Written by `synthesize version1.vmprof samples=300 stacks=20`. Never write it again once a
    # release has used version 1.
    summary = report(ROOT / "tests" / "data" / "version1.vmprof")
    assert (summary["complete"], summary["clock"], summary["samples"]) == (True, "perf", 240)
    assert summary["cpu_seconds"] == 0.239982
    assert summary["functions"][0]["name"] == "encode_6"


@pytest.mark.core
def test_version_2_files_stay_readable():
    # Ten tasks sleep for 0.4 s side by side, and then the program stops itself for 0.2 s.
    path = ROOT / "tests" / "data" / "version2.vmprof"
    summary = report(path)
    assert summary["complete"]
    assert summary["state_seconds"]["stopped"] == pytest.approx(0.2, abs=0.02)
    window = report(path, "--from=0.25", "--to=0.3")
    assert window["state_seconds"]["awaiting"] == pytest.approx(10 * 0.05, rel=0.01)


@pytest.mark.parametrize("flags", [(), ("--wall",)])
@pytest.mark.core
def test_every_total_agrees(flags):
    summary = report(synthesize(), *flags)
    expected = pytest.approx(summary["view_seconds"], abs=1e-3)
    assert sum(seconds for _, seconds in folded("a.vmprof", *flags)) == expected
    assert sum(function["self_seconds"] for function in summary["functions"]) == expected
    assert sum(line["seconds"] for line in summary["lines"]) == expected
    assert sum(kind["seconds"] for kind in summary["kinds"]) == expected
    assert max(function["total_seconds"] for function in summary["functions"]) == expected


def test_merging_files_and_directories_keeps_totals():
    Path("day").mkdir()
    parts = [synthesize(f"day/{seed}.vmprof", seed=seed, samples=500) for seed in range(5)]
    Path("day/README").write_text("no profile\n")
    vmprof("convert", *parts, "-o", "all")
    assert total("all") == total("day") == pytest.approx(sum(map(total, parts)))


@pytest.mark.parametrize(
    "saved",
    [
        FOLDED.encode(),
        FOLDED.replace("\n", "\r\n").encode("utf-8-sig"),
        FOLDED.replace("\n", "\r").encode(),
        FOLDED.encode("utf-16"),
        gzip.compress(FOLDED.encode()),
        f"# mode: cpu\n\n{FOLDED}".rstrip().encode(),
    ],
    ids=["plain", "crlf-bom", "cr", "utf-16", "gzip", "comment"],
)
def test_folded_reads_however_it_was_saved(saved):
    Path("in").write_bytes(saved)
    assert vmprof("convert", "in", "-f", "folded", "-o", "-").stdout == FOLDED
    summary = report("in")
    assert [(f["name"], f["kind"], f["file"]) for f in summary["functions"][:2]] == [
        ("deflate", "native", ""),
        ("café", "python", "my (old) code/app.py"),
    ]
    assert summary["complete"]
    assert summary["os_cpu_seconds"] is summary["wall_seconds"] is summary["rate_hz"] is None


def test_gzip_and_standard_input():
    packed = gzip.compress(Path(synthesize()).read_bytes())
    Path("a.gz").write_bytes(packed)
    with open("a.gz") as stream:
        assert vmprof("report", "-", stdin=stream).stdout == vmprof("report", "a.vmprof").stdout
    Path("cut.gz").write_bytes(packed[:-100])
    assert not report("cut.gz")["complete"]


def test_filters_split_a_profile_without_loss():
    whole = report(synthesize(), "--wall")

    def part(*flags):
        return total("a.vmprof", "--wall", *flags)

    expected = pytest.approx(whole["view_seconds"], abs=1e-4)
    assert part("--to", "1.2345") + part("--from", "1.2345") == expected
    assert part("--process", "100") + part("--process", r"shop1\.py") == expected
    assert part("--thread", "worker-[01]") + part("--thread=1003", "--thread=1004") == expected
    labels = {label["name"]: label["seconds"] for label in whole["labels"]}
    assert part("--label", "user") == labels["user=guest"]
    assert part("--label", "route=/page/0", "--label", "route=/page/1") == pytest.approx(
        labels["route=/page/0"] + labels["route=/page/1"]
    )
    assert part("--label", "route=/page/0", "--label", "user=guest") == 0
    hottest = whole["functions"][0]
    assert part("--focus", f"^{hottest['name']}$") == hottest["total_seconds"]
    assert report("a.vmprof", "--thread", "worker-0")["os_cpu_seconds"] is None


def test_a_library_is_not_found_in_the_name_of_its_environment():
    folder = "/home/pandas-env/lib/python3.13/site-packages"
    Path("a.folded").write_text(
        f"main (app.py:1);apply ({folder}/pandas/frame.py:2) 3000000\n"
        f"main (app.py:1);dot ({folder}/numpy/core.py:2) 1000000\n"
    )
    assert report("a.folded", "--focus", "pandas")["cpu_seconds"] == 3
    assert report("a.folded", "--focus", "site-packages")["cpu_seconds"] == 4


def test_hiding_and_grouping_reshape_stacks():
    cpu = total(synthesize())
    hidden = report("a.vmprof", "--hide", "libwork")
    assert hidden["kinds"] == [{"name": "python", "seconds": cpu}]
    stacks = folded("a.vmprof", "--group-by", "process", "--group-by", "user")
    assert {tuple(frames[:2]) for frames, _ in stacks} == {
        (f"[process 10{n} python shop{n}.py]", user)
        for n in (0, 1)
        for user in ("[user=guest]", "[no user]")
    }
    grouped = report("a.vmprof", "--group-by", "thread")
    assert [group["seconds"] for group in grouped["groups"]] == [
        thread["cpu_seconds"] for thread in grouped["threads"]
    ]


def test_a_filtered_file_holds_nothing_that_was_left_out():
    vmprof("convert", synthesize(), "--process", "100", "--hide", "libwork", "-o", "b.vmprof")
    assert [process["pid"] for process in report("b.vmprof")["processes"]] == [100]
    assert "libwork" not in vmprof("report", "--json", "b.vmprof").stdout


@pytest.mark.parametrize("columns", [30, 60, 80, 100])
def test_hostile_names_stay_text_and_the_report_fits(columns):
    synthesize(hostile=1)
    text = vmprof("report", "a.vmprof", env={"COLUMNS": str(columns)}).stdout
    assert text.replace("\n", "").isprintable()
    assert max(map(len, text.splitlines())) <= columns
    assert columns < 80 or len(text.splitlines()) <= 46
    assert any("</script>" in function["name"] for function in report("a.vmprof")["functions"])
    assert sum(seconds for _, seconds in folded("a.vmprof")) == pytest.approx(total("a.vmprof"))


@pytest.mark.parametrize("no_colour", ["", "1"])
def test_colour_is_for_terminals_that_want_it(no_colour):
    ours, theirs = pty.openpty()
    environment = {**ENVIRONMENT, "TERM": "xterm", "NO_COLOR": no_colour}
    with subprocess.Popen([VMPROF, "report", synthesize()], stdout=theirs, env=environment):
        os.close(theirs)
        shown = b""
        with contextlib.suppress(OSError):
            while piece := os.read(ours, 4096):
                shown += piece
    os.close(ours)
    assert b"Your code" in shown and (b"\033[" in shown) == (not no_colour)


def test_an_empty_profile_says_so():
    assert "empty" in vmprof("report", synthesize(samples=0)).stdout
    assert report("a.vmprof")["functions"] == []
    assert "No samples match" in vmprof("report", "--focus", "nothing", synthesize()).stdout


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (None, "No such file"),
        (b"import this\n", "not a profile"),
        (bytes(range(256)), "not a profile"),
        (b"\x89VMP\x07" + bytes(40), "newer vmprof"),
        (b"a;b 1\nnonsense\nc 2\n", "line 2"),
        (b"a;" * 70000 + b"b 1\n", "deeper than the limit"),
        (b"\x1f\x8b" + bytes(40), "gzip"),
        ((b"\x89VMP\x01" + bytes(16) + b"\xff\xff\xff") * 200, "limit of 2 GiB"),
    ],
    ids=range(8),
)
def test_bad_input_gets_one_line_and_spares_the_output(content, cause):
    if content is not None:
        Path("bad").write_bytes(content)
    Path("out.folded").write_text("precious")
    message = complaint("convert", "bad", "-o", "out.folded")
    assert "bad" in message and cause in message
    assert Path("out.folded").read_text() == "precious"


def test_a_failed_write_leaves_the_old_file_and_no_litter():
    synthesize()
    Path("out.folded").write_text("precious")
    script = 'trap "" XFSZ; ulimit -f 1; exec "$0" convert a.vmprof -o out.folded'
    assert "cannot write" in run("sh", "-c", script, VMPROF, status=1).stderr
    assert Path("out.folded").read_text() == "precious"
    assert sorted(os.listdir()) == ["a.vmprof", "out.folded"]
    assert "cannot write missing/out" in complaint("convert", "a.vmprof", "-o", "missing/out")


def test_replacing_keeps_links_and_permissions():
    Path(synthesize("private.vmprof", samples=5)).chmod(0o600)
    Path("link").symlink_to("private.vmprof")
    vmprof("convert", synthesize(), "-o", "link")
    assert Path("link").is_symlink() and total("private.vmprof") == total("a.vmprof")
    assert stat.S_IMODE(Path("private.vmprof").stat().st_mode) == 0o600


@pytest.mark.parametrize(
    ("words", "cause", "status"),
    [
        ("repotr", "unknown command 'repotr'", 2),
        ("report --nope", "unknown option --nope", 2),
        ("report --focus", "needs a value", 2),
        ("report --json=1", "takes no value", 2),
        ("report -n many", "takes a number", 2),
        ("convert a.vmprof", "needs an output", 2),
        ("convert a.vmprof -o b -f gif", "unknown format", 2),
        ("report a.vmprof --focus (", "no regular expression", 1),
        ("report a.vmprof --from soon", "not a number of seconds", 1),
        ("report a.vmprof --from 2 --to 1", "ends before it begins", 1),
        ("report -- --json", "cannot read --json", 1),
    ],
)
def test_bad_usage_names_its_cause(words, cause, status):
    synthesize(samples=10)
    assert cause in complaint(*words.split(), status=status)


def test_every_command_has_help_with_examples():
    listing = vmprof("--help").stdout.split("Commands:\n")[1].split("\n\n")[0]
    names = [line.split()[0] for line in listing.splitlines() if line[2] != " "]
    assert {"report", "convert"} <= set(names)
    for name in names:
        assert "Examples:" in vmprof(name, "--help").stdout
    assert vmprof("--version").stdout.startswith("vmprof 1.")
