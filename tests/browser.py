"""Real Chromium, for the viewer's tests and benchmark and for its picture in the README."""

import contextlib
import shutil
from pathlib import Path

from playwright.sync_api import sync_playwright

QUIET = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-quic",
]


@contextlib.contextmanager
def chromium():
    """The one on PATH, or else the one from `playwright install chromium`."""
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=QUIET)
        with contextlib.closing(browser):
            yield browser


def visit(tab, path, state=""):
    """Opens a page of the viewer, and waits until it has drawn or said why not."""
    tab.goto(Path(path).resolve().as_uri() + (f"#{state}" if state else ""))
    tab.wait_for_selector("#main:visible, #problem:visible")
    return tab


def drag(tab, start, end):
    """Drags over the timeline, between two shares of its width."""
    area = tab.locator("#tracks").bounding_box()
    tab.mouse.move(area["x"] + start * area["width"], area["y"] + 30)
    tab.mouse.down()
    tab.mouse.move(area["x"] + end * area["width"], area["y"] + 30)
    tab.mouse.up()
