"""The page's views of the heap. The made-up profile is described in tests/c/synthetic.h."""

import re
from pathlib import Path

from browser import drag, visit
from harness import vmprof, write_script
from viewing import as_shown, converted_total, hover, page_of, rows, synthesize


def mebibytes(text):
    found = re.search(r"([\d.]+) ([KMG])iB", text)
    return float(found[1]) * 1024 ** ("KMG".index(found[2]) - 1) if found else 0


def own_sizes(tab):
    return {row[2]: mebibytes(row[0]) for row in rows(tab, "#table-view") if mebibytes(row[0])}


def test_views_of_the_heap_follow_the_filters(tab):
    visit(tab, page_of(synthesize("heap=1", "processes=1")), "view=table&clock=peak")
    assert own_sizes(tab) == {"grow": 300, "remember": 49}
    assert "±" in hover(tab, "#table-view td")
    tab.click("#clock >> text=Allocated")
    assert own_sizes(tab) == {"parse": 4.88 * 1024, "grow": 300, "remember": 100}
    tab.click("#clock >> text=Live heap")
    assert tab.inner_text("#total") == "100 MiB held at the end"
    [[path, size]] = rows(tab, "[aria-label='Kept alive by']")
    assert path.startswith("module cache → SESSIONS") and mebibytes(size) == 100

    drag(tab, 0.605, 0.805)
    assert own_sizes(tab) == {"remember": 80}
    assert not tab.is_visible("[aria-label='Kept alive by']")
    tab.click("#clock >> text=Allocated")
    assert own_sizes(tab) == {"parse": 0.977 * 1024, "remember": 20}
    tab.click("#clock >> text=Peak heap")
    assert own_sizes(tab) == {"remember": 80}
    tab.click("#clear-filters")
    tab.select_option("#label", "route=/page/0")
    assert own_sizes(tab) == {"remember": 100}


def test_heap_is_shown_by_line_and_over_time(tab):
    visit(tab, page_of(synthesize("heap=1", "processes=1"), "--peak"), "view=source")
    assert [(line, mebibytes(size)) for line, size in rows(tab, "#details")] == [
        ("table.py:7", 300),
        ("cache.py:12", 49),
    ]
    assert mebibytes(tab.inner_text(".listing .selected")) == 300
    tab.keyboard.press("3")
    tab.click("#table-view >> text=remember")
    lane, tracks = (tab.locator(part).bounding_box() for part in ("#lane-names .heap", "#tracks"))
    tab.mouse.move(tracks["x"] + 0.455 * tracks["width"], lane["y"] + 30)
    assert re.search(r"345 MiB held\s+45.0 MiB of that by remember", tab.inner_text("#tooltip"))

    tab.locator("#findings a", has_text="remember (cache.py:12)").first.click()
    assert tab.inner_text("#clock [aria-pressed=true]") == "Live heap"
    assert "SESSIONS" in tab.inner_text("#details")


ROTATED = """\
    import os, time
    kept = [bytearray(8 << 20)]
    if not os.fork():
        childs = bytearray(40 << 20)
        time.sleep(0.3)
        os._exit(0)
    os.wait()
    for _ in range(6):
        kept.append(bytearray(4 << 20))
        time.sleep(0.2)
"""


def test_heap_agrees_with_the_command_across_processes_and_rotated_files(tab, python):
    python.record(write_script(ROTATED), flags=["--heap", "--rotate", "1"])
    Path("all.vmprof").write_bytes(
        b"".join(map(Path.read_bytes, sorted(Path().glob("out*.vmprof"))))
    )
    visit(tab, page_of("all.vmprof"))
    for view in ["peak", "live", "allocated"]:
        for start, end in [(0, 0), (0.1, 0.9), (0.8, 1.4)]:
            visit(tab, "page.html", f"clock={view}&from={start * 1e6:.0f}&to={end * 1e6:.0f}")
            window = [f"--from={start}", f"--to={end}"] if end else []
            expected = converted_total("all.vmprof", f"--{view}", *window) * 1e6 / 2**20
            assert mebibytes(tab.inner_text("#total")) == as_shown(expected), (view, window)


def test_comparison_of_heaps_is_in_bytes(tab):
    profile = Path(synthesize("heap=1", "processes=1"))
    vmprof("convert", "--label", "route=/page/0", profile, "-o", "leak.vmprof")
    vmprof("diff", "--peak", "leak.vmprof", profile, "-o", "diff.html")
    visit(tab, "diff.html", "view=table")
    assert tab.inner_text("#total") == "Peak heap 100 MiB → 349 MiB (+249 MiB)"
    assert rows(tab, "#details") == [["grow", "+300 MiB"], ["remember", "−51.0 MiB"]]  # noqa: RUF001
