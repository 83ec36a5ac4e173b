"""The page brings what the reader is looking for on screen."""

import re
from pathlib import Path

import pytest
from playwright.sync_api import expect

from browser import visit
from harness import DEFAULT_PYTHON, Python, report, write_script
from viewing import (
    LIBRARY,
    SHOP,
    colour_at,
    frame_at,
    function_times,
    lane_pixels,
    legend_colour,
    neighbours,
    page_of,
    page_of_stacks,
    point,
    point_on_lane,
    rows,
    seconds,
    selected_time,
    synthesize,
)

STORY = """\
    import os, signal, threading, time
    lock = threading.Lock()
    def hog():
        with lock:
            started.set()
            time.sleep(1)
    def starve():
        with lock: pass
    for mebibytes in (150, 30):
        if not os.fork():
            kept = b"x" * (mebibytes << 20)
            time.sleep(0.8)
            os.kill(os.getpid(), signal.SIGKILL) if mebibytes == 30 else os._exit(0)
    started = threading.Event()
    threading.Thread(target=hog, name="hogger").start()
    started.wait()
    waiter = threading.Thread(target=starve, name="waiter")
    waiter.start()
    waiter.join()
    os.wait(), os.wait()
"""


@pytest.fixture(scope="module")
def story(tmp_path_factory):
    """One recording of a lock's holder, its waiter, a large child and a killed one."""
    folder = tmp_path_factory.mktemp("story")
    script = write_script(STORY, folder / "story.py")
    Python(DEFAULT_PYTHON).record(script, output=folder / "story.vmprof")
    return folder / "story.vmprof"


def selected_line(tab):
    file = tab.locator("#source-view option:checked").text_content().split(" · ")[0]
    return f"{file}:{tab.inner_text('.listing .selected .line')}"


def ranked_lines(tab):
    return [(place, seconds(time)) for place, time in rows(tab, "#details")]


def test_source_opens_on_the_costliest_line_and_ranks_the_others(tab):
    visit(tab, page_of_stacks(SHOP), "view=source")
    assert selected_line(tab) == "app.py:11"
    assert {row[5]: row[3] for row in rows(tab, ".listing")}["11"] == "50.0%"
    own = [("app.py:11", 0.5), ("app.py:21", 0.25), ("app.py:22", 0.15), ("app.py:10", 0.1)]
    assert ranked_lines(tab) == [*own, ("orm.py:5", 0.35), ("orm.py:6", 0.3)]
    tab.click("#details >> text=:6")
    assert selected_line(tab) == "orm.py:6"

    tab.keyboard.press("1")
    tab.mouse.click(*point(tab, 0.8, 2))
    tab.keyboard.press("4")
    assert selected_line(tab) == "app.py:21"
    tab.click("text=Deselect")
    tab.fill("#search", "step")
    assert ranked_lines(tab) == [("app.py:11", 0.3), ("orm.py:6", 0.3)]
    tab.fill("#search", "walk")
    assert selected_line(tab) == "app.py:21"
    tab.fill("#search", "")
    tab.check("#fold-libraries")
    assert ranked_lines(tab) == own
    assert tab.locator("#source-view option").count() == 1


def test_a_wait_names_its_function_and_its_holder(tab, story):
    visit(tab, page_of(story, "--wall"))

    colour = legend_colour(tab, "Lock")
    columns = lane_pixels(tab, "waiter")
    waiting = [x for x, column in enumerate(columns) if list(column.values()).count(colour) > 12]
    tab.mouse.move(*point_on_lane(tab, "waiter", waiting[len(waiting) // 2] / len(columns)))
    assert re.search(
        r"waiter: Lock\s+in starve \(story.py:8\)\s+"
        r"while hogger held the lock in hog \(story.py:6\)",
        tab.inner_text("#tooltip"),
    )
    tab.click("#lane-names >> text=waiter")
    assert rows(tab, "#details")[0][0] == "starve"
    tab.mouse.move(*point(tab, 0.3, 1))
    assert "hogger held the lock in hog (story.py:6)" in tab.inner_text("#tooltip")
    tab.click("#details >> text=starve")
    assert rows(tab, "table[aria-label='Holders of the lock']")[0][0] == "hog:6hogger"
    assert "[lock wait]" not in neighbours(tab, "Callees")
    tab.click("table[aria-label^=Waits] >> text=[lock wait]")
    assert rows(tab, "table[aria-label=Callers]")[0][0] == "starve"


def test_processes_share_a_scale_of_memory_and_a_killed_one_is_marked(tab, story):
    pids = {each["ending"]: each["pid"] for each in report(story)["processes"]}
    visit(tab, page_of(story))
    killed = tab.locator("#lane-names .killed")
    assert killed.all_text_contents() == [f"python story.py {pids['killed']}"]
    tab.mouse.move(*point_on_lane(tab, killed.text_content(), 0.5))
    assert "killed by SIGKILL" in tab.inner_text("#tooltip")
    lanes = [
        lane_pixels(tab, name) for name in tab.locator("#lane-names .process").all_text_contents()
    ]
    cross = legend_colour(tab, "Killed")
    assert sum(any(cross in column.values() for column in lane) for lane in lanes) == 1

    script = """canvas => [...document.querySelectorAll("#lane-names .process")].map(name => {
        const top = name.getBoundingClientRect().top - canvas.getBoundingClientRect().top;
        const {width} = canvas;
        const {data} = canvas.getContext("2d").getImageData(0, Math.round(top), width, 20);
        const green = data.findIndex((value, i) => i % 4 == 1 && value > data[i - 1] + 60);
        return 20 - Math.floor(green / 4 / width);
    })"""
    *others, largest = sorted(tab.locator("#timeline-canvas").evaluate(script))
    assert len(others) == 2 and max(others) < largest / 2 < 10


CRUNCH = """\
    import threading, time
    def crunch():
        end = time.thread_time() + 0.3
        while time.thread_time() < end: sorted(range(50000), reverse=True)
    time.sleep(0.1)
    threading.Thread(target=crunch, name="cruncher").start()
"""


def test_a_finding_selects_its_thread_time_and_frame(tab, python):
    python.record(write_script(CRUNCH))
    visit(tab, page_of("out.vmprof"), "search=nothing&view=table&clock=wall")
    tab.locator("#findings a", has_text="crunch (app.py:4)").first.click()
    assert tab.inner_text("#clock [aria-pressed=true]") == "CPU"
    assert tab.locator("#thread option:checked").text_content().startswith("cruncher")
    start, end = selected_time(tab)
    assert 0.09 < start < end - 0.2
    assert tab.inner_text("#details h2") == "crunch"
    assert tab.is_visible("#unzoom")
    tab.keyboard.press("4")
    assert selected_line(tab) == "app.py:4"
    tab.go_back()
    tab.go_back()
    expect(tab.locator("#search")).to_have_value("nothing")


def test_search_steps_through_its_matches(tab):
    deep = ";".join(f"f{depth} (app.py:1)" for depth in range(200))
    visit(tab, page_of_stacks(f"{SHOP}{deep};query ({LIBRARY}:5) 10\n"))
    tab.fill("#search", "query")
    for key, depth, time in [
        ("Enter", 3, 0.5),
        ("Enter", 3, 0.15),
        ("Enter", 201, 1e-5),
        ("Shift+Enter", 3, 0.15),
    ]:
        tab.keyboard.press(key)
        assert 0 < point(tab, 0.5, depth)[1] < 900
        assert frame_at(tab, 0.5, depth) == ("query", time)
    tab.click("#views >> text=Inverted")
    tab.fill("#search", "load")
    tab.click("#next-match")
    assert frame_at(tab, 0.5, 3) == ("load", 0.3)


def test_callers_of_a_folded_match_are_highlighted(tab):
    visit(tab, page_of_stacks(SHOP), "search=step&foldNative=true")
    unmatched = colour_at(tab, 0.5, 1)
    assert colour_at(tab, 0.1, 3) != unmatched == colour_at(tab, 0.9, 3)


def test_a_narrow_window_keeps_the_selected_function_in_view(tab):
    tab.set_viewport_size({"width": 800, "height": 700})
    visit(tab, page_of_stacks(";".join(f"f{depth}" for depth in range(150)) + " 1000\n"))
    tab.mouse.click(*point(tab, 0.5, 2))
    assert tab.locator("#details h2").bounding_box()["y"] < 700
    tab.fill("#search", "f15")
    tab.keyboard.press("Enter")
    assert frame_at(tab, 0.5, 16) == ("f15", 0.001)


def test_names_are_told_apart(tab):
    visit(
        tab,
        page_of_stacks(
            f"<module> (app.py:1);<module> ({LIBRARY}:1) 2000\n<module> (app.py:1) 1000\n"
        ),
    )
    assert [row[0] for row in rows(tab, "#details")] == ["<module> orm.py", "<module> app.py"]
    visit(tab, Path(page_of(synthesize())).rename("other.html"), "thread=3")
    script = """menu => {
        const context = document.createElement("canvas").getContext("2d");
        context.font = "13px system-ui";
        return menu.clientWidth - context.measureText(menu.selectedOptions[0].text).width;
    }"""
    assert tab.locator("#thread").evaluate(script) > 0


def test_dozens_of_processes_leave_room_for_the_graph(tab):
    visit(tab, page_of(synthesize("processes=48", "threads=96")))
    assert point(tab, 0, 5)[1] < 900
    tab.click("#lane-names >> text=more threads")
    assert tab.locator("#lane-names .process").count() == 48
    tab.click("#lane-names >> text=Fewer threads")
    tab.select_option("#process", label="python shop47.py (147)")
    assert tab.locator("#lane-names .thread").count() == 2
    assert tab.locator("#thread option").count() == 3


SERVER = """\
    import threading, time, vmprof
    def query(): time.sleep(0.4)
    def render(): time.sleep(0.4)
    def quick(): time.sleep(0.05)
    def app(environ, start_response):
        for step in environ["steps"]: step()
        return []
    app = vmprof.WSGIMiddleware(app, route=lambda environ: environ["path"])
    threading.Timer(0.1, app, [{"path": "/shop", "steps": [quick]}, None]).start()
    app({"path": "/shop", "steps": [query, render]}, None)
    app({"path": "/ping", "steps": []}, None)
"""


def test_routes_and_slowest_requests_lead_to_their_stacks(tab, python):
    python.record(write_script(SERVER))
    visit(tab, page_of("out.vmprof"), "view=requests")
    keys = ["p50_seconds", "p95_seconds", "max_seconds", "cpu_seconds", "wall_seconds"]
    assert {
        row[0]: [int(row[1]), *map(seconds, row[2:7])] for row in rows(tab, "[aria-label=Route]")
    } == {
        row["route"]: pytest.approx([row["count"], *map(row.get, keys)], rel=0.006, abs=1e-6)
        for row in report("out.vmprof")["routes"]
    }
    tab.click("[aria-label='Slowest requests'] button")
    assert "A request for /shop" in tab.inner_text("#chart-caption")
    # The quicker request that ran beside it is left out.
    assert set(function_times(tab)) & {"query", "render", "quick"} == {"query", "render"}
    tab.click("#views >> text=Time order")
    depth = next(depth for depth in range(1, 9) if frame_at(tab, 0.25, depth)[0] == "query")
    assert frame_at(tab, 0.75, depth)[0] == "render"


ASYNC_SERVER = """\
    import asyncio, time, vmprof
    async def query(): await asyncio.sleep(0.7)
    async def price(): await asyncio.sleep(0.7)
    def render(): time.sleep(0.7)
    async def endpoint(scope, receive, send):
        await query()
        render()
        await asyncio.gather(*(price() for _ in range(20)))
    app = vmprof.ASGIMiddleware(endpoint, route=lambda scope: "/cart")
    async def main():
        await asyncio.sleep(0.5)
        await app({"type": "http"}, None, None)
    asyncio.run(main())
"""


def test_a_requests_chart_has_its_awaits_in_their_places(tab, python):
    python.record(write_script(ASYNC_SERVER))
    visit(tab, page_of("out.vmprof"), "view=requests")
    tab.click("[aria-label='Slowest requests'] button")
    steps = {}
    for tenth in range(10):
        frames = [frame_at(tab, (tenth + 0.5) / 10, depth) for depth in range(1, 8)]
        for step in {"query", "render", "price"} & {frame[0] for frame in frames if frame}:
            steps[step] = frames[0][0]
    # The loop above a running task is left out, so all three begin with the same frame.
    assert list(steps.items()) == [("query", "main"), ("render", "main"), ("price", "main")]
    # Twenty tasks that await side by side take no longer than one.
    [request] = report("out.vmprof", "--slowest=1")["slowest"]
    times = {line["name"]: line["seconds"] for line in request["lines"]}
    assert times["price"] < 6 * times["query"]


def test_a_killed_process_is_a_link(tab, story):
    pids = {each["ending"]: each["pid"] for each in report(story)["processes"]}
    visit(tab, page_of(story))
    tab.locator("#findings a", has_text="was killed").click()
    assert f"({pids['killed']})" in tab.locator("#process option:checked").text_content()
