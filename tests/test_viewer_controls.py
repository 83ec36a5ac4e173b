"""The page's controls do one expected thing, which the back button undoes."""

import re

import pytest
from playwright.sync_api import expect

from browser import drag, visit
from viewing import SHOP, colour_at, page_of, page_of_stacks, point, rows, selected_time, synthesize


def test_shortcuts_work_after_a_menu_and_leave_its_choice(tab):
    visit(tab, page_of(synthesize()))
    tab.select_option("#process", index=2)
    process = tab.input_value("#process")
    tab.select_option("#thread", index=1)
    thread = tab.input_value("#thread")
    # The names of the threads begin with the letter that switches the kind of time.
    for key in "w3":
        tab.press("#thread", key)
    assert tab.input_value("#thread") == thread
    assert tab.locator("button[aria-pressed=true]:not(.plain)").all_inner_texts() == [
        "Wall",
        "Functions",
    ]
    tab.select_option("#thread", label="All threads")
    assert tab.input_value("#process") == process


def test_focus_stays_on_a_lane_that_moves(tab):
    visit(tab, page_of(synthesize()))
    tab.press("#lane-names button:has-text('shop1.py')", "Enter")
    assert tab.locator("#lane-names .process").count() == 1
    assert "shop1.py" in tab.inner_text(":focus")


def test_selection_shrinks_by_steps_and_magnify_is_undone(tab):
    visit(tab, page_of(synthesize()))
    drag(tab, 0.4, 0.43)
    start, end = selected_time(tab)
    tab.keyboard.press("Shift+ArrowLeft")
    assert selected_time(tab) == pytest.approx([start, (start + end) / 2], abs=0.001)
    tab.go_back()
    expect(tab.locator("#range")).to_contain_text(f"to {end}")

    tab.click("#magnify")
    drag(tab, 0.2, 0.4)
    tab.click("#unmagnify")
    assert tab.locator("#selection").bounding_box()["width"] < 20
    tab.click("#magnify")
    tab.keyboard.press("Escape")
    tab.keyboard.press("Escape")
    assert tab.evaluate("location.hash") == ""


def test_back_undoes_one_step_and_the_theme_survives_a_reload(tab):
    visit(tab, page_of_stacks(SHOP))
    tab.keyboard.type("t/wa")
    tab.mouse.click(*point(tab, 0.8, 2))
    tab.keyboard.type("/lk")
    tab.evaluate("history.back()")
    expect(tab.locator("#search")).to_have_value("wa")
    assert tab.is_visible("#unzoom")
    tab.evaluate("history.go(-2)")
    expect(tab.locator("#search")).to_have_value("")
    tab.reload()
    tab.wait_for_selector("#main:visible")
    assert sum(colour_at(tab, 0.5, 0)) < 200


def test_patterns_match_as_usual_and_never_freeze(tab):
    slow = "a_long_name_that_makes_a_backtracking_engine_try_every_way_to_split_it"
    names = ["Cache.get", "get_all", "ab", "abab", "a{b", "x12", "x1234", "forget"]
    visit(tab, page_of_stacks("".join(f"{name} 1000\n" for name in [slow, *names])), "view=table")
    tab.fill("#search", r"/(\w+\.?)+get$/")
    assert {row[2] for row in rows(tab, "#table-view")} == {"Cache.get", "forget"}
    for pattern in [
        r"\bGET\b",
        "^(?:ab){2}$",
        r"x\d{1,3}$",
        r"\d{3,}",
        "^[^a-f]",
        "a{b|_al+?",
        "^(a*|b)*$",
    ]:
        tab.fill("#search", f"/{pattern}/")
        expected = {name for name in [slow, *names] if re.search(pattern, name, re.I)}
        assert {row[2] for row in rows(tab, "#table-view")} == expected != set(), pattern
    for pattern, problem in [
        ("(", "regular expression|parenthe"),
        (r"(a)\1", "not supported"),
        ("(a{99}){99}", "too large"),
    ]:
        tab.fill("#search", f"/{pattern}/")
        assert re.search(problem, tab.inner_text("#matched"))
