"""The page's figures stay right under every filter, window, search and folding."""

import json
import random
import re
from pathlib import Path

import pytest

from browser import drag, visit
from harness import folded, report, vmprof, write_script
from viewing import (
    LIBRARY,
    SHOP,
    as_shown,
    converted_total,
    frame_at,
    function_times,
    hover,
    lane_pixels,
    legend_colour,
    page_of,
    page_of_stacks,
    point,
    rows,
    seconds,
    selected_time,
    synthesize,
    total,
)


def random_choice(chance, tab):
    """Makes a choice in the page as a user would, and gives the command's flags for it."""
    flags = []
    tab.keyboard.press("Escape")
    for key in ["process", "thread", "label"]:
        names = tab.locator(f"#{key} option").all_text_contents()
        index = chance.choice([0, chance.randrange(len(names))])
        tab.select_option(f"#{key}", index=index)
        if index:
            flags += [
                f"--{key}",
                names[index] if key == "label" else re.search(r"\((\d+)\)", names[index])[1],
            ]
    if chance.random() < 0.8:
        start = chance.uniform(0, 0.7)
        drag(tab, start, start + chance.choice([0.01, 0.05, 0.29]))
        address = dict(re.findall(r"(\w+)=(\w+)", tab.evaluate("location.hash")))
        flags += [f"--{key}={int(address.get(key, 0)) / 1e6:.6f}" for key in ("from", "to")]
    return flags


def test_figures_equal_those_of_the_report(tab):
    chance = random.Random(19)
    profile = synthesize("stacks=200", "threads=6", "tasks=7")
    visit(tab, page_of(profile), "view=table")
    compared = 0
    for clock in ["CPU", "Wall", "Awaiting"] * 3:
        tab.click(f"#clock >> text={clock}")
        tab.select_option("#thread", index=0)
        flags = random_choice(chance, tab)
        summary = report(profile, *flags, *["--wall"] * (clock == "Wall"))
        if clock == "Awaiting":
            assert total(tab) == as_shown(summary["state_seconds"]["awaiting"]), flags
            continue
        listed = {
            each["name"].replace("<module>", "<module> main.py"): each
            for each in summary["functions"]
        }
        shown = function_times(tab) if listed else {}
        assert total(tab) == as_shown(sum(each["self_seconds"] for each in listed.values())), flags
        assert shown == {
            name: as_shown((each["self_seconds"], each["total_seconds"]))
            for name, each in listed.items()
        }, flags
        compared += len(shown)
    assert compared > 50


IDLE_WORKER = """\
    import concurrent.futures, threading, time
    pool = concurrent.futures.ThreadPoolExecutor()
    pool.submit(sum, range(500_000))
    time.sleep(0.5)
    # The report puts this thread before the idle one, which began earlier.
    threading.Thread(target=sum, args=[range(10_000_000)]).start()
"""


def test_idle_waits_can_be_hidden_as_in_the_text_report(tab, python):
    python.record(write_script(IDLE_WORKER))
    summary = report("out.vmprof", "--wall")
    visit(tab, page_of("out.vmprof"))
    assert not tab.is_visible("#hide-idle")
    tab.click("#clock >> text=Wall")
    assert total(tab) == as_shown(summary["view_seconds"])
    tab.check("#hide-idle")
    assert summary["idle_seconds"] > 0.1
    assert total(tab) == as_shown(summary["view_seconds"] - summary["idle_seconds"])


def test_a_comparison_charges_waits_as_the_report_does():
    profile = synthesize("stacks=40")
    compared = json.loads(vmprof("diff", "--wall", "--json", profile, profile).stdout)["functions"]
    assert {each["name"]: each["self"]["before_seconds"] for each in compared} == {
        each["name"]: pytest.approx(each["self_seconds"], abs=1e-5)
        for each in report(profile, "--wall")["functions"]
    }


@pytest.mark.parametrize("flags", [(), ("--wall",)])
def test_margins_on_hover_equal_those_of_the_report(tab, flags):
    profile = synthesize("stacks=40")
    window = ["--from=0.5", "--to=1.5"]
    listed = {each["name"]: each for each in report(profile, *flags, *window)["functions"]}
    # The report's margin is on the safe side for a function that calls itself.
    stacks = [[frame.split(" (")[0] for frame in frames] for frames, _ in folded(profile, "--wall")]
    recursive = {name for names in stacks for name in names if names.count(name) > 1}
    visit(tab, page_of(profile, *flags), "view=table&from=500000&to=1500000")
    names = [row[2] for row in rows(tab, "#table-view")]
    plain = next(name for name in names if name not in recursive)
    for name, column, key in [(plain, 2, "margin_seconds"), (names[0], 1, "self_margin_seconds")]:
        said = hover(
            tab, f"#table-view tr:nth-child({names.index(name) + 1}) td:nth-child({column})"
        )
        assert seconds(said.split("±")[1]) == as_shown(listed[name][key])


@pytest.mark.parametrize("tasks", [0, 40])
def test_awaiting_time_is_cut_like_any_other(tab, tasks):
    profile = synthesize(f"tasks={tasks}")
    visit(tab, page_of(profile), "clock=awaiting")
    whole = total(tab)
    drag(tab, 0.9999, -0.01)
    assert selected_time(tab)[0] == 0
    assert total(tab) == whole == as_shown(converted_total(profile, "--awaiting"))
    visit(tab, "page.html", "clock=awaiting&from=1000000&to=1100000")
    assert total(tab) == as_shown(converted_total(profile, "--awaiting", "--from=1", "--to=1.1"))
    # A twenty-fifth of the time has a sample of tasks in it, however many they are.
    colour = legend_colour(tab, "Tasks awaiting")
    filled = [colour in column.values() for column in lane_pixels(tab, "worker-0")]
    assert 0.02 < sum(filled) / len(filled) < 0.4


def test_search_matches_paths_from_the_root_of_their_package(tab):
    home = "/home/me/pandas-demo"
    packages = f"{home}/pandas-env/lib/python3.14/site-packages"
    main = f"main ({home}/app.py:3)"
    visit(
        tab,
        page_of_stacks(
            f"{main};apply ({packages}/pandas/frame.py:5) 300000\n"
            f"{main};dot ({packages}/numpy/core.py:5) 500000\n"
            f"{main};price ({home}/shop/cart.py:5) 200000\n"
        ),
    )
    for search, time in [("pandas", 0.3), ("/^numpy/", 0.5), ("shop", 0.2), ("pandas-env/", 0.8)]:
        tab.fill("#search", search)
        assert seconds(tab.inner_text("#matched")) == time, search


def test_a_folded_function_keeps_its_time(tab):
    visit(tab, page_of_stacks(SHOP), "view=table")
    tab.click("#table-view >> text=query")
    tab.fill("#search", "orm")
    tab.check("#fold-libraries")
    details = tab.inner_text("#details")
    assert all(part in details for part in ["Self 350 ms", "Total 650 ms", "Folded"])
    assert tab.inner_text("#matched") == "650 ms (65.0%) in 1 function, 1 folded"
    assert function_times(tab) == {"query (folded)": (0.35, 0.65)}


def test_folding_libraries_leaves_only_the_users_functions(tab):
    stacks = (
        "main (app.py:5);mine (/home/me/fast.so) 100000\n"
        "main (app.py:5);mine (/home/me/fast.so);memcpy (/usr/lib/libc.so.6) 100000\n"
        f"serve ({LIBRARY}:40);main (app.py:6) 100000\n"
        f"serve ({LIBRARY}:40) 50000\n"
        f"serve ({LIBRARY}:41);parse ({LIBRARY}:60) 150000\n"
    )
    visit(tab, page_of_stacks(SHOP + stacks), "foldLibraries=true")
    assert [frame_at(tab, share, 1) for share in (0.5, 0.95)] == [
        ("main", 1.3),
        ("[folded frames]", 0.2),
    ]
    assert function_times(tab) == {
        "load": (0.6, 0.6),
        "walk": (0.4, 0.4),
        "mine": (0.2, 0.2),
        "[folded frames]": (0.2, 0.2),
        "main": (0.1, 1.3),
    }


def test_menu_of_files_has_the_chosen_kind_of_time(tab):
    visit(tab, page_of(synthesize()), "view=source")
    for clock in ["CPU", "Wall"]:
        tab.click(f"#clock >> text={clock}")
        [entry] = tab.locator("#source-view option", has_text="main.py").all_text_contents()
        assert seconds(entry) == total(tab)


def test_other_lanes_are_dimmed_without_taking_another_states_colour(tab):
    visit(tab, page_of(synthesize("waits=0")))
    running = legend_colour(tab, "Running")

    def heights(name):
        return max(list(column.values()).count(running) for column in lane_pixels(tab, name))

    full = heights("worker-1")
    tab.click("#lane-names >> text=worker-0")
    assert 0 < heights("worker-1") < full / 3 < heights("worker-0")


def test_comparison_of_several_runs_ranks_by_size_of_change(tab):
    def run(name, **times):
        lines = [f"main (a.py:1);{step} (a.py:5) {time}000\n" for step, time in times.items()]
        Path(name).write_text("".join(lines))
        return name

    before = [run(f"old{n}", gain=800 + 100 * n, loss=100, big=2000) for n in range(3)]
    after = [run(f"new{n}", gain=100, loss=250 + 100 * n, big=2010) for n in range(2)]
    vmprof("diff", *before, "vs", *after, "-o", "diff.html")
    visit(tab, "diff.html", "view=table")
    changes = [["gain", "−800 ms"], ["loss", "+200 ms"], ["big", "+10.0 ms"]]  # noqa: RUF001
    assert [[row[4], row[0]] for row in rows(tab, "#table-view")[:3]] == changes
    assert rows(tab, "#details") == changes
    tab.click("#table-view >> text=main")
    assert rows(tab, "table[aria-label=Callees]") == changes


def test_chart_shows_a_threads_stacks_in_order_of_time(tab):
    profile = synthesize()
    visit(tab, page_of(profile, "--wall"), "view=chart&thread=2&from=1000000&to=1020000")
    assert "worker-1" in tab.inner_text("#chart-caption")
    seen = set()
    for share in (0.1, 0.3, 0.5, 0.7, 0.9):
        moment = 1 + 0.02 * share
        window = [f"--from={moment - 1e-6:.6f}", f"--to={moment:.6f}"]
        path = report(profile, "--wall", "--thread=worker-1", *window)["functions"]
        name, spent = frame_at(tab, share, 4) or ("serve", 0.001)
        assert name in {each["name"] for each in path} or name.startswith("[")
        seen.add(name)
    assert len(seen) > 1
    name, spent = frame_at(tab, 0.5, 3)
    tab.mouse.click(*point(tab, 0.5, 3))
    start, end = selected_time(tab)
    assert start <= 1.01 <= end and end - start == pytest.approx(spent, rel=0.05)
    assert [frame_at(tab, share, 3)[0] for share in (0.1, 0.9)] == [name, name]
