"""The viewer on a million samples with 100,000 distinct stacks, beside speedscope.

Speedscope is loaded as its own command loads it. Times are wall milliseconds in headless Chromium,
from the start of navigation or from an input event to the end of the next frame.
"""

import base64
import statistics
import time
from pathlib import Path

from measuring import print_table, run_parts

from browser import chromium, drag, visit
from harness import FIXTURES, run, vmprof
from install_peers import CACHE

WINDOW = {"width": 1440, "height": 900}
SEARCHES = ["r", "render", "render_1", "sqlite", "Cart.total_4"]
LOADS = 3

# Runs before the page's own script. A message posted in a frame's callback arrives after its paint.
STOPWATCH = """
const painted = () => new Promise((done) => requestAnimationFrame(() => {
  const { port1, port2 } = new MessageChannel();
  port1.onmessage = () => done(performance.now());
  port2.postMessage(0);
}));
for (const type of ["input", "pointerup"])
  addEventListener(type, () => {
    const start = performance.now();
    window.latency = painted().then((end) => end - start);
  }, true);
window.drawn = new Promise((done) => new MutationObserver(() => {
  if (document.title.startsWith("big")) done(painted());
}).observe(document, { subtree: true, childList: true }));
"""


def new_tab(browser):
    tab = browser.new_page(viewport=WINDOW, offline=True)
    tab.set_default_timeout(120_000)
    tab.add_init_script(STOPWATCH)
    return tab


def timed(tab, action, *arguments):
    action(*arguments)
    return tab.evaluate("latency")


def zooms(tab):
    """Clicks wide and narrow frames, and out again. Clicks that hit no frame do not count."""
    area = tab.locator("#flame").bounding_box()
    places = [(0.02, 1), (0.02, 3), (0.02, 5), (0.5, 0), (0.6, 1), (0.7, 3), (0.1, 4), (0.5, 0)]
    times = []
    for share, row in places:
        before = tab.evaluate("location.hash")
        x, y = area["x"] + share * area["width"], area["y"] + 20 * row + 10
        latency = timed(tab, tab.mouse.click, x, y)
        if tab.evaluate("location.hash") != before:
            times.append(latency)
    return times


def measure_viewer(browser, page):
    times = {}
    for _ in range(LOADS):
        with new_tab(browser) as tab:
            visit(tab, page)
            one = {"draw": [tab.evaluate("drawn")], "zoom": zooms(tab)}
            one["search"] = [timed(tab, tab.fill, "#search", text) for text in SEARCHES]
            tab.fill("#search", "")
            views = ["Functions", "Source", "Time order", "Inverted"]
            one["switch view"] = [timed(tab, tab.click, f"#views >> text={name}") for name in views]
            one["zoom, inverted"] = zooms(tab)
            one["select a time"] = [timed(tab, drag, tab, at, at + 0.4) for at in (0.1, 0.3, 0.5)]
        for what, values in one.items():
            times.setdefault(what, []).extend(values)
    return times


def measure_speedscope(browser, export):
    script = export.with_suffix(".js")
    encoded = base64.b64encode(export.read_bytes()).decode()
    script.write_text(f'speedscope.loadFileFromBase64("{export.name}", "{encoded}")')
    page = CACHE / "node_modules" / "speedscope" / "dist" / "release" / "index.html"
    with new_tab(browser) as tab:
        tab.goto(f"{page.as_uri()}#localProfilePath={script}")
        times = {"draw": [tab.evaluate("drawn")]}
        tab.keyboard.press("Control+f")
        times["search"] = [timed(tab, tab.fill, "input:visible", text) for text in SEARCHES]
    return times


def spread(times):
    return f"{statistics.median(times):.0f} ms (worst {max(times):.0f})" if times else "-"


def large():
    folder = Path.cwd()
    profile, page, export = (folder / f"big.{end}" for end in ("vmprof", "html", "speedscope.json"))
    run(FIXTURES / "synthesize", profile, "samples=1000000", "stacks=100000")
    costs = []
    for output in (page, export):
        start = time.perf_counter()
        vmprof("convert", profile, "-o", output)
        costs.append(
            f"{output.stat().st_size / 2**20:.1f} MiB in {time.perf_counter() - start:.2f} s"
        )
    with chromium() as browser:
        ours = measure_viewer(browser, page)
        theirs = measure_speedscope(browser, export)
    rows = [(what, spread(times), spread(theirs.get(what))) for what, times in ours.items()]
    print_table([("", "vmprof", "speedscope"), ("file", *costs), *rows])


if __name__ == "__main__":
    run_parts(large)
