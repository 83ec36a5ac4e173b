"""One walk through the viewer's views and controls in Firefox, which takes seconds to start."""

import re

from harness import report, wait_until
from marionette import DOWN, ENTER, ESCAPE, firefox
from viewing import ROW, as_shown, converted_total, page_of, seconds, synthesize


def test_every_view_and_control_works_in_firefox(tmp_path_factory):
    profile = synthesize()
    summary = report(profile)
    hottest = summary["functions"][0]
    with firefox(tmp_path_factory.mktemp("firefox")) as tab:
        tab.visit(page_of(profile))

        def text(selector):
            return tab.texts(selector)[0]

        assert seconds(text("#total")) == as_shown(summary["cpu_seconds"])
        middle_pixel = """document.getElementById("flame-canvas").getContext("2d")
            .getImageData(400, 25, 1, 1).data.join()"""
        assert tab.evaluate(middle_pixel) == "251,191,77,255"
        tab.type("t")
        assert tab.evaluate(middle_pixel) == "232,172,60,255"
        tab.type(f"f{DOWN}{DOWN}{ENTER}")
        assert text("#details h2") == "serve"
        tab.command("Back")
        wait_until(lambda: not tab.texts("#details h2"))

        tab.type("2")
        tab.point("#flame", 0.01, y=1.5 * ROW)
        assert text("#tooltip strong") == hottest["name"]
        tab.type(f"3//^{re.escape(hottest['name'])}$/")
        assert seconds(text("#matched")) == as_shown(hottest["total_seconds"])
        assert seconds(text("#table-view td")) == as_shown(hottest["self_seconds"])
        tab.type(f"{ESCAPE}4")
        assert text("#details button").endswith(text(".listing .selected .line"))

        # The names of the threads begin with the letter that switches the kind of time.
        tab.evaluate("document.getElementById('thread').focus()")
        tab.type("w5")
        tab.point("#tracks", 0.3, 0.31, y=30, press=True)
        start, end = re.findall(r"[\d.]+", text("#range"))
        wall = converted_total(profile, "--wall", "--from", start, "--to", end)
        assert seconds(text("#total")) == as_shown(wall)
        tab.point("#flame", 0.5, y=1.5 * ROW)
        assert text("#tooltip strong") == "<module>"
