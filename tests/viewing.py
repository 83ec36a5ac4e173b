"""Makes pages of the viewer, and reads what they show."""

import json
import re
from pathlib import Path

import pytest
from playwright.sync_api import expect

from harness import FIXTURES, folded, run, vmprof

LIBRARY = "/venv/lib/python3.14/site-packages/orm.py"
SHOP = f"""\
main (app.py:3);load (app.py:10) 100000
main (app.py:3);load (app.py:11);query ({LIBRARY}:5) 200000
main (app.py:3);load (app.py:11);query ({LIBRARY}:6);step (libsqlite.so) 300000
main (app.py:4);walk (app.py:20);walk (app.py:20);walk (app.py:21) 250000
main (app.py:4);walk (app.py:22);query ({LIBRARY}:5) 150000
"""
ROW = 20
expect.set_options(timeout=30_000)
UNITS = {"µs": "e-6", "ms": "e-3", "s": ""}


def page_of(profile, *flags):
    vmprof("convert", *flags, profile, "-o", "page.html")
    return "page.html"


def page_of_stacks(text):
    Path("stacks.folded").write_text(text)
    return page_of("stacks.folded")


def synthesize(*settings):
    run(FIXTURES / "synthesize", "made.vmprof", *settings)
    return "made.vmprof"


def seconds(text):
    found = re.search(r"([\d.]+) (µs|ms|s)", text)
    return float(found[1] + UNITS[found[2]]) if found else 0


def as_shown(value):
    """The page rounds to three digits."""
    return pytest.approx(value, rel=0.006)


def total(tab):
    return seconds(tab.inner_text("#total"))


def rows(tab, table):
    script = "rows => rows.map(row => [...row.cells].map(cell => cell.textContent))"
    return tab.locator(f"{table} tbody tr").evaluate_all(script)


def function_times(tab):
    tab.click("#views >> text=Functions")
    return {name: (seconds(own), seconds(all_)) for own, all_, name, _ in rows(tab, "#table-view")}


def neighbours(tab, side):
    return {name: seconds(spent) for name, spent in rows(tab, f"table[aria-label={side}]")}


def point(tab, share, depth):
    area = tab.locator("#flame").bounding_box()
    return area["x"] + share * area["width"], area["y"] + (depth + 0.5) * ROW


def frame_at(tab, share, depth):
    """The name and time that the tooltip gives, or None."""
    tab.mouse.move(*point(tab, share, depth))
    if not tab.is_visible("#tooltip"):
        return None
    return tab.inner_text("#tooltip strong"), seconds(tab.inner_text("#tooltip .figure"))


def colour_at(tab, share, depth):
    script = """(canvas, [share, y]) =>
        [...canvas.getContext("2d").getImageData(share * canvas.width, y, 1, 1).data.slice(0, 3)]"""
    return tuple(tab.locator("#flame-canvas").evaluate(script, [share, depth * ROW + 1]))


def converted_total(profile, *flags):
    return sum(spent for _, spent in folded(profile, *flags))


def hover(tab, selector):
    """What the tooltip of an element says."""
    tab.hover(selector)
    return tab.inner_text("#tooltip")


def point_on_lane(tab, name, share):
    lane = tab.locator("#lane-names button", has_text=name).first.bounding_box()
    tracks = tab.locator("#tracks").bounding_box()
    return tracks["x"] + share * tracks["width"], lane["y"] + lane["height"] / 2


def lane_pixels(tab, name):
    """The columns of a lane, each as the colours of its opaque pixels by height."""
    top = point_on_lane(tab, name, 0)[1] - tab.locator("#tracks").bounding_box()["y"] - ROW / 2
    script = """(canvas, top) => {
        const {data, width} = canvas.getContext("2d").getImageData(0, top, canvas.width, 20);
        const pixel = (x, y) => data.subarray(4 * (y * width + x)).slice(0, 4).join();
        const column = (_, x) => Array.from({length: 20}, (_, y) => pixel(x, y));
        return JSON.stringify(Array.from({length: width}, column));
    }"""
    columns = json.loads(tab.locator("#timeline-canvas").evaluate(script, round(top)))
    return [
        {ROW - y: rgba for y, rgba in enumerate(column) if rgba.endswith(",255")}
        for column in columns
    ]


def legend_colour(tab, name):
    """As lane_pixels() gives it."""
    swatch = tab.locator("#state-legend li", has_text=name).locator(".swatch")
    colour = swatch.evaluate("swatch => getComputedStyle(swatch).backgroundColor")
    return ",".join([*re.findall(r"\d+", colour), "255"])


def selected_time(tab):
    return [float(moment) for moment in re.findall(r"[\d.]+", tab.inner_text("#range"))]
