import gzip
import json
import re
import resource
import signal
from pathlib import Path

import pytest

import consumers
from harness import FIXTURES, folded, run, vmprof

ENDINGS = ["pb.gz", "speedscope.json", "firefox.json", "callgrind"]
each_view = pytest.mark.parametrize("view", [[], ["--wall"]], ids=["cpu", "wall"])


def synthesize(*settings):
    run(FIXTURES / "synthesize", "in.vmprof", "threads=2", *settings)
    return "in.vmprof"


def export(profile, ending, *flags):
    vmprof("convert", *flags, profile, "-o", f"out.{ending}")
    return Path(f"out.{ending}")


def truth(profile, *flags):
    return consumers.add_up(
        ([frame.rsplit(" (", 1)[0] for frame in frames], round(seconds * 1e6) * 1000)
        for frames, seconds in folded(profile, *flags)
    )


def speedscope_functions(path):
    file = json.loads(path.read_text())
    frames = file["shared"]["frames"]
    return consumers.add_up(
        ([frames[index]["name"] for index in stack], weight)
        for thread in file["profiles"]
        for stack, weight in zip(thread["samples"], thread["weights"], strict=True)
    )


READERS = {
    "pb.gz": consumers.pprof_functions,
    "speedscope.json": speedscope_functions,
    "firefox.json": consumers.firefox_functions,
    "callgrind": consumers.callgrind_functions,
}


@each_view
@pytest.mark.parametrize("ending", ENDINGS)
def test_every_function_has_its_exact_times(ending, view):
    profile = synthesize()
    expected = truth(profile, *view)
    assert len(expected) > 30
    assert READERS[ending](export(profile, ending, *view)) == expected


@pytest.mark.parametrize("ending", ENDINGS)
def test_recursion_counts_once_in_a_folded_input(ending):
    Path("in.folded").write_text(
        "<module> (a.py:1);f (a.py:3);g (a.py:7);f (a.py:4) 3000\nf (a.py:3);f (a.py:3) 1000\n"
    )
    assert READERS[ending](export("in.folded", ending)) == {
        "<module>": (0, 3_000_000),
        "f": (4_000_000, 4_000_000),
        "g": (0, 3_000_000),
    }


@pytest.mark.parametrize("ending", ENDINGS)
def test_hostile_names_stay_text(ending):
    profile = synthesize("hostile=1")
    output = export(profile, ending)
    found = READERS[ending](output)
    assert sorted(found.values()) == sorted(truth(profile).values())
    assert any("</script>" in name for name in found)
    content = output.read_bytes()
    assert b"\033[2J" not in (gzip.decompress(content) if ending == "pb.gz" else content)


@pytest.mark.parametrize("ending", ENDINGS)
def test_an_empty_profile_still_parses(ending):
    Path("empty.vmprof").touch()
    assert READERS[ending](export("empty.vmprof", ending)) == {}


@pytest.mark.parametrize("ending", ENDINGS)
def test_a_failed_conversion_keeps_the_old_output(ending):
    def small_disk():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096))

    profile, output = synthesize(), Path(f"out.{ending}")
    output.write_text("precious")
    result = vmprof("convert", profile, "-o", output, status=1, preexec_fn=small_disk)
    assert "File too large" in result.stderr
    assert output.read_text() == "precious"
    assert len(list(Path().iterdir())) == 2


def test_pprof_selects_by_label_thread_and_view():
    profile = synthesize()
    output = export(profile, "pb.gz")
    assert consumers.pprof_functions(output, "-sample_index=wall") == truth(profile, "--wall")
    assert consumers.pprof_functions(output, "-tagfocus=route=/page/1") == truth(
        profile, "--label", "route=/page/1"
    )
    assert consumers.pprof_functions(output, "-tagfocus=thread_id=1001") == truth(
        profile, "--thread", "1001"
    )


def test_lines_reach_the_consumers():
    Path("a.py").write_text("def f():\n    cheap()\n    dear()\n")
    Path("in.folded").write_text("f (a.py:2) 1000\nf (a.py:3) 9000\n")
    lines = consumers.pprof_functions(export("in.folded", "pb.gz"), "-lines")
    assert lines == {"f a.py:2": (10**6, 10**6), "f a.py:3": (9 * 10**6, 9 * 10**6)}
    annotated = run(consumers.program("callgrind_annotate"), export("in.folded", "callgrind"))
    assert re.search(r"9,000,000 \(90.00%\) +dear\(\)", annotated.stdout)
    firefox = json.loads(export("in.folded", "firefox.json").read_text())
    assert firefox["threads"][0]["frameTable"]["line"] == [2, 3]


def test_firefox_marks_labels_and_waits():
    threads = json.loads(export(synthesize(), "firefox.json", "--wall").read_text())["threads"]
    names = {each["stringArray"][name] for each in threads for name in each["markers"]["name"]}
    assert {"gil", "blocked", "route=/page/2"} <= names


def test_speedscope_itself_shows_the_totals():
    index = consumers.npm_file("speedscope/dist/release/index.html")
    browser = pytest.importorskip("browser")
    Path("in.folded").write_text(
        "main (a.py:1);</script> (a.py:5) 3000000\nmain (a.py:1) 1000000\n"
    )
    with browser.chromium() as chromium:
        tab = chromium.new_page(offline=True)
        tab.goto(index.as_uri())
        tab.set_input_files("#file", export("in.folded", "speedscope.json"))
        tab.get_by_text("Sandwich").click()
        tab.wait_for_selector("tr:has(td)")
        rows = [" ".join(row.split()) for row in tab.locator("tr:has(td)").all_inner_texts()]
    assert rows == ["3.00s (75%) 3.00s (75%) </script>", "4.00s (100%) 1.00s (25%) main"]


@pytest.mark.parametrize("view", ["--wall", "--awaiting"])
def test_any_range_of_a_firefox_profile_holds_its_part_of_long_waits(view, python):
    source = "import asyncio as a\nasync def main(): await a.gather(*map(a.sleep, [1] * 50))"
    python.record("-c", f"{source}\na.run(main())")
    [thread] = json.loads(export("out.vmprof", "firefox.json", view).read_text())["threads"]
    samples, markers = thread["samples"], thread["markers"]
    assert min(markers["startTime"]) >= 0 and max(markers["endTime"]) <= samples["time"][-1]
    for before_end in (300, 450, 600):
        end = max(markers["endTime"]) - before_end
        inside = sum(
            w
            for t, w in zip(samples["time"], samples["weight"], strict=True)
            if end - 100 < t <= end
        )
        window = ["--from", f"{(end - 100) / 1000:.6f}", "--to", f"{end / 1000:.6f}"]
        expected = sum(seconds for _, seconds in folded("out.vmprof", view, *window))
        # A slice at each end may fall on either side.
        assert inside / 1000 == pytest.approx(expected, rel=0.11)


def test_speedscope_does_not_lay_tasks_end_to_end():
    profile = synthesize("tasks=20")
    threads = json.loads(export(profile, "speedscope.json", "--awaiting").read_text())["profiles"]
    assert all(thread["name"].endswith("not in time order") for thread in threads)
    total = sum(thread["endValue"] for thread in threads)
    assert total == truth(profile, "--awaiting")["fetch"][1]
