"""The heap in each command. In the synthetic profile, `remember` leaks 100 MiB, `load` holds
300 MiB for a while, and `parse` churns 5,000 MiB. c/test_heap_views.c has the arithmetic."""

import json
import re
import signal
from pathlib import Path

import pytest

import consumers
from harness import FIXTURES, VMPROF, report, run, vmprof, write_script
from pyroscope import StandIn
from targets import needs_linux
from terminal import Terminal

MIB = 1 << 20
VIEWS = {
    "peak": {"load": 300, "remember": 49},
    "live": {"remember": 100},
    "allocated": {"parse": 5000, "load": 300, "remember": 100},
}
HOLDER = "module cache → SESSIONS (dict) → Session.history (list)"


@pytest.fixture
def profile():
    run(FIXTURES / "synthesize", "in.vmprof", "heap=1")
    return "in.vmprof"


def sizes(summary):
    return {line["name"]: line["bytes"] / MIB for line in summary["own_lines"]}


def pprof_sizes(path, kind):
    table = consumers.pprof(path, "-top", "-cum", "-unit=B", f"-sample_index={kind}")
    rows = re.findall(r"(\d+)B +\S+% +(load|remember|parse)\b", table)
    return {name: int(size) / MIB for size, name in rows}


@pytest.mark.parametrize("view", VIEWS)
def test_a_view_has_the_same_bytes_everywhere(profile, view):
    expected, total = VIEWS[view], sum(VIEWS[view].values()) * MIB
    summary = report(profile, f"--{view}")
    assert list(sizes(summary).items()) == list(expected.items())
    assert summary["view_bytes"] == summary["heap"][view]["bytes"] == total
    # Each synthetic MiB is two samples of half a MiB.
    assert summary["margin_bytes"] == pytest.approx(1.96 * (total * MIB / 2) ** 0.5, abs=1)
    assert summary["heap"] == report(profile)["heap"]

    vmprof("convert", f"--{view}", profile, "-o", "out.folded")
    *lines, unit = Path("out.folded").read_text().splitlines()
    assert unit == "[counts are bytes] 0"
    assert "bytes and not time" in vmprof("report", "out.folded", status=1).stderr
    assert {
        re.search(r";(\w+)", line)[1]: int(line.split()[-1]) / MIB for line in lines
    } == expected
    vmprof("convert", f"--{view}", profile, "-o", "out.pb.gz")
    kind = "alloc_space" if view == "allocated" else "inuse_space"
    assert pprof_sizes("out.pb.gz", kind) == expected
    assert f"Type: {kind}" in consumers.pprof("out.pb.gz", "-top")
    vmprof("convert", f"--{view}", profile, "-o", "out.speedscope.json")
    (thread,) = json.loads(Path("out.speedscope.json").read_text())["profiles"]
    assert (thread["unit"], sum(thread["weights"])) == ("bytes", total)
    page = vmprof("top", "--once", "--window=60", f"--{view}", profile).stdout
    assert f" {total / MIB:.1f} MiB" in page.splitlines()[0]


def test_without_a_view_pprof_has_time_and_the_heap(profile):
    vmprof("convert", profile, "-o", "out.pb.gz")
    assert pprof_sizes("out.pb.gz", "inuse_space") == VIEWS["live"]
    seconds = sum(own for own, _ in consumers.pprof_functions("out.pb.gz").values()) / 1e9
    assert seconds == pytest.approx(report(profile)["cpu_seconds"])


@pytest.mark.parametrize("flags", [[], ["--peak"], ["--live"]])
def test_the_leak_leads_one_screen(profile, flags):
    text = vmprof("report", *flags, profile).stdout
    first = " ".join(text.split("• ")[1].split())
    assert first.startswith("Likely leak: remember (") and HOLDER in first
    assert len(text.splitlines()) <= 44


def test_filters_and_groups(profile):
    assert sizes(report(profile, "--peak", "--focus", "remember")) == {"remember": 100}
    assert sizes(report(profile, "--live", "--hide", "remember")) == {"<module>": 100}
    (group,) = report(profile, "--live", "--group-by", "route")["groups"]
    assert group == {"name": "[route=/page/0]", "bytes": 100 * MIB}
    moment = report(profile)["heap"]["peak"]["at_seconds"]
    assert sizes(report(profile, "--live", "--to", moment + 0.001)) == VIEWS["peak"]
    assert "No sampled blocks match" in vmprof("report", "--peak", "--label=no", profile).stdout


def test_diff_compares_bytes(profile):
    vmprof("convert", "--focus", "remember", profile, "-o", "lean.vmprof")
    grown = vmprof("diff", "--peak", "--fail-above=10", "lean.vmprof", profile, status=3)
    assert grown.stdout.startswith("load is new: +300.0 MiB")
    assert "249.0% larger" in grown.stderr
    whole = json.loads(vmprof("diff", "--peak", "--json", profile, "lean.vmprof").stdout)["whole"]
    assert (whole["verdict"], whole["change_bytes"]) == ("smaller", -249 * MIB)
    same = vmprof("diff", "--live", "--fail-above=0", "lean.vmprof", profile)
    assert same.stdout.startswith("No function changed")


def test_top_keeps_what_was_allocated_before_its_window(profile):
    with Terminal(VMPROF, "top", "--window=0.5", profile) as top:
        top.wait_for("m heap")
        for heading in "Heap: 100.0 MiB live", "MiB allocated", "100.0 MiB held at the peak":
            top.type("m")
            top.wait_for(heading)
        top.type("w")
        top.wait_for("by own CPU time")


def test_push_sends_a_memory_profile(profile):
    with StandIn() as server:
        server.oldest = 0
        vmprof("push", "--server", server.url, "--service", "shop", profile)
    _, _, memory = server.accepted
    assert pprof_sizes(memory.saved(), "inuse_space") == VIEWS["live"]
    assert pprof_sizes(memory.saved(), "alloc_space") == VIEWS["allocated"]


@pytest.mark.parametrize(
    "command",
    ["report", "top --once", "view --no-open", "convert -o out.folded", "diff plain.vmprof"],
)
def test_a_profile_without_a_heap_says_how_to_record_one(command):
    run(FIXTURES / "synthesize", "plain.vmprof")
    complaint = vmprof(*command.split(), "--live", "plain.vmprof", status=1).stderr
    assert "plain.vmprof has no heap samples" in complaint and "record --heap" in complaint


def test_what_cannot_be_shown_is_refused(profile):
    assert "choose one" in vmprof("report", "--wall", "--peak", profile, status=2).stderr
    assert "add --heap" in vmprof("top", "--live", "--", "true", status=2).stderr
    Path("out.prof").write_text("older")
    assert "times only" in vmprof("convert", "--peak", profile, "-o", "out.prof", status=1).stderr
    assert Path("out.prof").read_text() == "older"


@needs_linux
def test_a_real_peak_is_named_after_a_kill(python):
    source = """
        import os
        CACHE = []
        def warm(): return len(bytearray(60 << 20))
        def remember(): CACHE.append(b"x" * (4 << 20))
        def bystander(): return [str(i) for i in range(2000)]
        warm()
        for _ in range(40):
            remember(), bystander()
        os.kill(os.getpid(), 9)
    """
    python.record(write_script(source), flags=["--heap"], status=-signal.SIGKILL)
    summary = report("out.vmprof", "--peak")
    assert summary["findings"][0]["id"] == "killed"
    assert summary["own_lines"][0]["name"] == "remember" and "warm" not in sizes(summary)
    assert sizes(summary)["remember"] == pytest.approx(160, abs=2)
    assert sizes(report("out.vmprof", "--allocated"))["warm"] == pytest.approx(60, abs=2)
