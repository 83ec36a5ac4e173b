"""The viewer's page, driven in real Chromium."""

import base64
import collections
import os
import re
import time
import zlib
from pathlib import Path

import pytest
from playwright.sync_api import expect

from browser import drag, visit
from harness import FIXTURES, Python, folded, report, run, vmprof, write_script
from interpreters import KINDS, posing_as
from viewing import (
    ROW,
    SHOP,
    as_shown,
    colour_at,
    converted_total,
    frame_at,
    function_times,
    neighbours,
    page_of,
    page_of_stacks,
    point,
    rows,
    seconds,
    synthesize,
    total,
)


def test_flame_graph_zooms_and_goes_back(tab):
    visit(tab, page_of_stacks(SHOP))
    assert not tab.is_visible("#timeline")
    assert [frame_at(tab, share, 2) for share in (0.59, 0.61)] == [("load", 0.6), ("walk", 0.4)]
    assert frame_at(tab, 0.1, 4) == ("step", 0.3)
    assert frame_at(tab, 0.4, 4) is None
    assert len({colour_at(tab, 0.1, depth) for depth in (2, 3, 4)}) == 3

    tab.mouse.click(*point(tab, 0.8, 2))
    assert frame_at(tab, 0.1, 3) == ("walk", 0.25)
    tab.reload()
    expect(tab.locator("#details h2")).to_have_text("walk")
    assert frame_at(tab, 0.9, 3) == ("query", 0.15)
    tab.go_back()
    expect(tab.locator("#unzoom")).to_be_hidden()
    assert frame_at(tab, 0.1, 3) == ("query", 0.5)


def test_inverted_graph_starts_from_self_time(tab):
    visit(tab, page_of_stacks(SHOP), "view=inverted")
    leaves = [frame_at(tab, share, 1) for share in (0.1, 0.5, 0.8, 0.95)]
    assert leaves == [("query", 0.35), ("step", 0.3), ("walk", 0.25), ("load", 0.1)]
    tab.mouse.click(*point(tab, 0.1, 1))
    assert [frame_at(tab, share, 2) for share in (0.5, 0.6)] == [("load", 0.2), ("walk", 0.15)]


def test_search_counts_each_sample_once(tab):
    visit(tab, page_of_stacks(SHOP))
    for search, matched in [
        ("WALK", "400 ms (40.0%) in 1 function"),
        ("/^(walk|query)$/", "900 ms (90.0%) in 2 functions"),
        ("orm.py", "650 ms (65.0%) in 1 function"),
        ("/WALK/i", "400 ms (40.0%) in 1 function"),
        ("(", "No function matches."),
    ]:
        tab.fill("#search", search)
        assert tab.inner_text("#matched") == matched
    tab.fill("#search", "walk")
    assert colour_at(tab, 0.5, 2) != colour_at(tab, 0.9, 2)
    assert list(function_times(tab)) == ["walk"]


def test_table_sorts_and_gives_callers_and_callees(tab):
    visit(tab, page_of_stacks(SHOP))
    assert list(function_times(tab).items()) == [
        ("query", (0.35, 0.65)),
        ("step", (0.3, 0.3)),
        ("walk", (0.25, 0.4)),
        ("load", (0.1, 0.6)),
        ("main", (0, 1)),
    ]
    tab.click("th >> text=Total")
    assert list(function_times(tab)) == ["main", "query", "load", "walk", "step"]
    tab.click("th >> text=Total")
    assert list(function_times(tab)) == ["step", "walk", "load", "query", "main"]
    tab.click("th >> text=Function")
    assert list(function_times(tab)) == ["load", "main", "query", "step", "walk"]

    tab.click("#table-view >> text=walk")
    assert neighbours(tab, "Callers") == {"main": 0.4, "walk": 0.25}
    assert neighbours(tab, "Callees") == {"walk": 0.25, "query": 0.15}
    tab.click("#details >> text=query")
    assert neighbours(tab, "Callers") == {"load": 0.5, "walk": 0.15}


def test_folded_frames_give_their_time_to_the_caller(tab):
    visit(tab, page_of_stacks(SHOP + "start (libc.so);gemm (libblas.so) 500000\n"))
    tab.check("#fold-native")
    assert function_times(tab)["query"] == (0.65, 0.65)
    tab.check("#fold-libraries")
    assert function_times(tab) == {
        "load": (0.6, 0.6),
        "[folded frames]": (0.5, 0.5),
        "walk": (0.4, 0.4),
        "main": (0, 1),
    }


def test_lines_have_times_without_source_text(tab):
    visit(tab, page_of_stacks(SHOP), "view=source")
    lines = {int(row[5]): (seconds(row[0]), seconds(row[1])) for row in rows(tab, ".listing")}
    assert lines == {
        3: (0.3, 0.3),
        4: (0.4, 0),
        10: (0.1, 0),
        11: (0.2, 0.3),
        20: (0.25, 0),
        21: (0.25, 0),
        22: (0.15, 0),
    }
    assert "no checksum" in tab.inner_text("#source-view")
    assert not tab.is_visible("#source-notice")


APP = """\
    import asyncio, os, time, zlib
    def spin():
        end = time.thread_time() + 0.2
        while time.thread_time() < end: sum([n * n for n in range(2000)])
    def squeeze(data=os.urandom(1 << 20)):
        end = time.thread_time() + 0.2
        while time.thread_time() < end: zlib.compress(data)
    spin()
    squeeze()
    time.sleep(0.3)  # </script> é hunter2
    async def nap(): await asyncio.sleep(0.2)
    asyncio.run(nap())
"""


def unpacked(page):
    packed = re.search(r'data-packed="([^"]*)"', Path(page).read_text())[1]
    return zlib.decompress(base64.b64decode(packed))


def test_a_python_that_cannot_be_read_is_warned_of(tab):
    copy, environment = posing_as(Python(KINDS["debian"]), 0x036300F0)
    vmprof("record", "-o", "out.vmprof", "--", copy, "-c", "sum(range(10**7))", env=environment)
    visit(tab, page_of("out.vmprof"))
    assert "older than Python 3.99" in tab.inner_text("#warning")


def test_recorded_program_shows_findings_trust_and_source(tab, python):
    python.record(write_script(APP))
    summary = report("out.vmprof")
    visit(tab, page_of("out.vmprof"), "view=source")
    assert total(tab) == as_shown(summary["cpu_seconds"])
    assert f"{summary['samples']:,} samples" in tab.inner_text("#trust")
    assert "app.py" in tab.inner_text("#findings")
    assert "holds the source text" in tab.inner_text("#source-notice")
    assert "Memory" in tab.inner_text("#state-legend")
    lines = {row[6]: [seconds(cell) for cell in row[:3]] for row in rows(tab, ".listing")}
    assert [row[6] for row in rows(tab, ".listing")] == Path("app.py").read_text().splitlines()
    assert lines["spin()"][0] > 0.1
    assert lines["squeeze()"][1] > 0.1
    assert lines["time.sleep(0.3)  # </script> é hunter2"][2] > 0.15


def test_source_is_left_out_on_request_or_once_changed(tab, python):
    script = Path(write_script(APP))
    python.record(script, output="direct.html", flags=["--no-source"])
    assert b"hunter2" not in unpacked("direct.html")
    assert visit(tab, "direct.html").inner_text("h1").endswith(" app.py")
    python.record(script)
    assert b"hunter2" in unpacked(page_of("out.vmprof"))
    data = unpacked(page_of("out.vmprof", "--no-source"))
    assert not re.search(rb"hunter2|zlib\.compress\(data|n \* n", data)

    script.write_text(script.read_text().replace("hunter2", "hunter3"))
    assert b"hunter" not in unpacked(page_of("out.vmprof"))
    visit(tab, "page.html", "view=source")
    assert "has changed" in tab.inner_text("#source-view")
    assert {"8", "9", "10"} <= {row[5] for row in rows(tab, ".listing")}


def test_comparison_matches_functions_that_moved(tab):
    old = SHOP + "main (app.py:5);gone (app.py:30) 100000\n"
    new = SHOP.replace("/venv", "/opt").replace("app.py:", "app.py:1").replace(" 3000", " 6000")
    for name, stacks in [("old1", old), ("old2", old), ("new", new)]:
        Path(name).write_text(stacks.replace("(app.py", f"(/builds/{name}/app.py"))
    vmprof("diff", "old1", "old2", "vs", "new", "-o", "diff.html")
    visit(tab, "diff.html")
    assert tab.inner_text("#total") == "CPU time 1.10 s → 1.30 s (+200 ms)"
    assert tab.inner_text("#findings")
    slower, same, faster = (colour_at(tab, share, 2) for share in (0.3, 0.8, 0.98))
    assert slower[0] > slower[2] and same[0] == same[2] and faster[0] < faster[2]
    tab.click("#views >> text=Functions")
    assert {row[4]: row[:4] for row in rows(tab, "#table-view")} == {
        "step": ["+300 ms", "+300 ms", "300 ms", "600 ms"],
        "query": ["0", "+300 ms", "650 ms", "950 ms"],
        "load": ["0", "+300 ms", "600 ms", "900 ms"],
        "main": ["0", "+200 ms", "1.10 s", "1.30 s"],
        "walk": ["0", "0", "400 ms", "400 ms"],
        "gone": ["−100 ms", "−100 ms", "100 ms", "0"],  # noqa: RUF001
    }


def test_keyboard_alone(tab):
    visit(tab, page_of_stacks(SHOP))
    for key in ["f", "ArrowDown", "ArrowDown", "ArrowRight"]:
        tab.keyboard.press(key)
    assert tab.inner_text("#tooltip strong") == "walk"
    tab.keyboard.press("Enter")
    assert frame_at(tab, 0.1, 2) == ("walk", 0.4)
    tab.keyboard.type("/query")
    assert tab.inner_text("#matched").startswith("650 ms")
    tab.keyboard.press("Escape")
    assert tab.inner_text("#matched") == ""
    tab.keyboard.press("Escape")
    assert frame_at(tab, 0.1, 2) == ("load", 0.6)
    tab.keyboard.press("3")
    tab.press("th >> text=Total", "Enter")
    tab.keyboard.press("Enter")
    assert next(iter(function_times(tab))) == "step"
    tab.keyboard.press("?")
    assert tab.is_visible("#help")


@pytest.mark.parametrize("flags", [(), ("--wall",)])
def test_function_times_agree_with_the_folded_export(tab, flags):
    profile = synthesize("samples=30000")
    own, whole = collections.Counter(), collections.Counter()
    for frames, spent in folded(profile, *flags):
        names = [frame.split(" (")[0].replace("<module>", "<module> main.py") for frame in frames]
        own[names[-1]] += spent
        whole.update(dict.fromkeys(names, spent))
    visit(tab, page_of(profile, *flags))
    # The export leaves a wait in the native code that waited, so only CPU time has the same self.
    column = slice(len(flags), None)
    assert {name: times[column] for name, times in function_times(tab).items()} == {
        name: as_shown((own[name], whole[name])[column]) for name in whole
    }


def test_filters_agree_with_those_of_the_command(tab):
    profile = synthesize()
    visit(tab, page_of(profile))
    tab.click("#lane-names >> text=worker-1")
    assert total(tab) == as_shown(converted_total(profile, "--thread", "worker-1"))
    tab.select_option("#process", label="python shop0.py (100)")
    tab.select_option("#label", "route=/page/2")
    tab.click("#clock >> text=Wall")
    flags = ["--wall", "--process", "100", "--label", "route=/page/2"]
    assert total(tab) == as_shown(converted_total(profile, *flags))

    tab.click("#clear-filters")
    drag(tab, 0.6, 0.2)
    start, end = re.findall(r"[\d.]+", tab.inner_text("#range"))
    assert 1 < float(end) - float(start) < 1.5
    selected = as_shown(converted_total(profile, "--wall", "--from", start, "--to", end))
    assert total(tab) == selected
    assert function_times(tab)["serve"][1] == selected
    tab.click("#magnify")
    drag(tab, 0.25, 0.75)
    assert 2 * total(tab) == pytest.approx(selected.expected, rel=0.02)
    drag(tab, 0.5, 0.5)
    assert total(tab) == as_shown(converted_total(profile, "--wall"))


def test_time_is_selected_with_keys(tab):
    visit(tab, page_of(synthesize(), "--wall"))
    whole = total(tab)
    for key in ["ArrowRight", "ArrowRight", "Shift+ArrowRight"]:
        tab.press("#tracks", key)
    assert total(tab) == pytest.approx(whole / 10, rel=0.05)


def test_awaiting_tasks_are_shown_apart(tab):
    visit(tab, page_of(synthesize(), "--wall"))
    assert "fetch" not in function_times(tab)
    tab.click("#clock >> text=Awaiting")
    assert set(function_times(tab)) == {"[task fetch]", "fetch"}


def test_a_thousand_threads_share_a_few_lanes(tab):
    visit(tab, page_of(synthesize("threads=1000", "processes=1")))
    assert tab.locator("#lane-names button").count() == 10
    tab.click("text=992 more threads")
    assert tab.locator("#lane-names .thread").count() == 200


def test_deepest_stack_can_be_scrolled_and_zoomed(tab):
    visit(tab, page_of_stacks(";".join(f"f{depth}" for depth in range(1, 65537)) + " 1000000\n"))
    expect(tab.locator("#flame")).to_have_js_property("offsetHeight", 65538 * ROW)
    tab.evaluate("scrollTo(0, 1e6)")
    tab.mouse.click(300, 400)
    depth = int((400 - tab.locator("#flame").bounding_box()["y"]) // ROW)
    assert tab.inner_text("#details h2") == f"f{depth}"
    tab.reload()
    tab.wait_for_selector("#main:visible")
    assert 0 < point(tab, 0.5, depth)[1] < 800
    assert frame_at(tab, 0.5, depth) == (f"f{depth}", 1)
    tab.keyboard.press("Escape")
    assert frame_at(tab, 0.5, 1) == ("f1", 1)


def test_hostile_names_stay_text(tab):
    profile = Path(synthesize("hostile=1", "threads=8", "labels=8")).rename('<b>"x&amp;.vmprof')
    visit(tab, page_of(profile))
    assert tab.inner_text("h1") == profile.name
    names = "".join([*function_times(tab), tab.inner_text("#lane-names"), tab.inner_text("#label")])
    for text in ["</script><script>alert(1)</script>", "<!--&amp;%s%n", "函数", "bad\\xff"]:
        assert text in names
    for index in range(1, 9):
        tab.select_option("#label", index=index)
        assert total(tab) > 0
    for view in "12345":
        tab.press("#theme", view)
    assert tab.locator("script").count() == 1
    assert "alert(1)" not in Path("page.html").read_text()


def test_policy_refuses_foreign_script_and_requests(browser):
    page = Path(page_of_stacks(SHOP))
    page.write_text(page.read_text() + "<script>window.ran = true</script><img src=page.html>")
    with browser.new_page(offline=True) as tab:
        tab.add_init_script(
            "refused = []; addEventListener('securitypolicyviolation',"
            "event => refused.push(event.effectiveDirective))"
        )
        visit(tab, page)
        assert tab.evaluate("window.ran") is None
        assert set(tab.evaluate("refused")) == {"script-src-elem", "img-src"}


def test_stale_address_is_ignored(tab):
    visit(tab, page_of_stacks(SHOP), "view=x&clock=y&func=99&zoomNode=1e9&thread=7&__proto__=1")
    assert frame_at(tab, 0.5, 1) == ("main", 1)


def test_works_inside_a_sandboxed_frame(tab):
    """As a notebook shows it."""
    tab.set_content("<iframe sandbox=allow-scripts width=1100 height=800></iframe>")
    text = Path(page_of_stacks(SHOP)).read_text()
    tab.locator("iframe").evaluate("(frame, text) => frame.srcdoc = text", text)
    frame = tab.frame_locator("iframe")
    frame.locator("#search").fill("walk")
    expect(frame.locator("#matched")).to_contain_text("400 ms")


def test_empty_profile_says_so(tab):
    visit(tab, page_of(synthesize("samples=0")))
    assert tab.inner_text("#problem") == "This profile has no samples."


def test_cut_page_says_so(tab):
    page = Path(page_of(synthesize()))
    page.write_bytes(page.read_bytes()[:-1000])
    assert "cut short" in visit(tab, page).inner_text("#problem")


def test_follows_the_theme_and_fits_a_phone(tab):
    visit(tab, page_of(synthesize("hostile=1")))
    light = colour_at(tab, 0.5, 0)
    tab.keyboard.press("t")
    assert sum(colour_at(tab, 0.5, 0)) < 200 < 600 < sum(light)
    tab.set_viewport_size({"width": 340, "height": 700})
    for view in "23451":
        tab.keyboard.press(view)
        assert tab.evaluate("document.documentElement.scrollWidth") <= 340


def test_a_million_samples_make_a_small_page():
    run(FIXTURES / "synthesize", "big.html", "samples=1000000", "stacks=100000")
    assert Path("big.html").stat().st_size < 10 << 20


def view(*arguments, env=(), **options):
    headless = {"BROWSER": "", "DISPLAY": "", "WAYLAND_DISPLAY": "", "TMPDIR": os.getcwd()}
    return vmprof("view", *arguments, env={**headless, **dict(env)}, **options)


def test_view_prints_a_private_path_where_there_is_no_browser(tab):
    result = view(synthesize())
    page = Path(result.stdout.strip())
    assert "no browser" in result.stderr
    assert page.stat().st_mode & 0o077 == 0
    assert visit(tab, page).inner_text("h1") == "made.vmprof"


def test_view_writes_where_a_snap_can_read():
    """A snap sees its own /tmp, and all of the home folder but `snap` and what is hidden."""
    desktop = {"HOME": os.getcwd(), "TMPDIR": "", "DISPLAY": ":stand-in"}
    profile = synthesize()

    def made_page(**env):
        return Path(view(profile, "--no-open", env={**desktop, **env}).stdout.strip())

    elsewhere = [made_page()]
    Path("snap").mkdir()
    elsewhere += [made_page(DISPLAY=""), made_page(TMPDIR=os.getcwd())]
    for page in elsewhere:
        page.unlink()
    folder = Path.cwd() / "vmprof-pages"
    assert not folder.exists()
    old, recent, kept = made_page(), made_page(), made_page().rename(folder / "mine.html")
    for page in (old, kept):
        os.utime(page, (0, time.time() - 25 * 3600))
    assert {made_page(), recent, kept} == set(folder.iterdir())
    assert folder.stat().st_mode & 0o077 == 0


@pytest.mark.parametrize("setting", [{"BROWSER": "xdg-open"}, {"DISPLAY": ":stand-in"}])
def test_view_hands_the_browser_one_absolute_path(setting):
    stand_in = Path("xdg-open")
    stand_in.write_text('#!/bin/sh\nprintf "%s\\n" "$@" > next && /bin/mv next opened\n')
    stand_in.chmod(0o755)
    env = {**setting, "PATH": os.getcwd()}
    view(synthesize(), "--no-open", env=env)
    page = "-a b;$(c).html"
    assert view("made.vmprof", f"--output={page}", env=env).stderr == ""
    deadline = time.monotonic() + 30
    while not Path("opened").exists() and time.monotonic() < deadline:
        time.sleep(0.01)
    assert Path("opened").read_text() == f"{Path(page).resolve()}\n"


def test_failed_view_leaves_files_as_they_were():
    Path("old.html").write_text("old")
    Path("bad").write_bytes(b"\0\1\2")
    assert view("bad", "-o", "old.html", status=1).stderr.count("\n") == 1
    profile = Path(synthesize())
    before = profile.read_bytes()
    view(profile, "-o", profile, status=2)
    view("bad", status=1)
    assert (Path("old.html").read_text(), profile.read_bytes()) == ("old", before)
    assert sorted(os.listdir()) == ["bad", "made.vmprof", "old.html"]
