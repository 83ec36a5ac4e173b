"""Debian's own Firefox, driven through Marionette, the protocol that geckodriver uses.

Playwright needs a Firefox of its own making, or a newer one than Debian has.
"""

import contextlib
import json
import socket
import subprocess
from pathlib import Path

from harness import wait_until

PREFERENCES = {
    "marionette.port": 0,
    # Left alone, Firefox would call its makers' servers.
    "network.dns.disabled": True,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
    "network.proxy.type": 0,
    # These processes would only make it start more slowly.
    "dom.ipc.processPrelaunch.enabled": False,
    "browser.newtab.preload": False,
}
ENTER, ESCAPE, RIGHT, DOWN = "\ue007", "\ue00c", "\ue014", "\ue015"


class Firefox:
    def __init__(self, stream):
        self.stream = stream
        self.receive()
        self.command("NewSession")
        self.command("SetWindowRect", width=1200, height=1000)

    def receive(self):
        size = b"".join(iter(lambda: self.stream.read(1) or b":", b":"))
        return json.loads(self.stream.read(int(size)))

    def command(self, name, **parameters):
        message = json.dumps([0, 1, f"WebDriver:{name}", parameters]).encode()
        self.stream.write(b"%d:%s" % (len(message), message))
        self.stream.flush()
        _, _, error, result = self.receive()
        assert not error, error
        return result

    def evaluate(self, expression):
        return self.command("ExecuteScript", script=f"return {expression}", args=[])["value"]

    def texts(self, selector):
        return self.evaluate(f"[...document.querySelectorAll({selector!r})].map(e => e.innerText)")

    def visit(self, page):
        self.command("Navigate", url=Path(page).resolve().as_uri())
        wait_until(lambda: self.evaluate("!document.getElementById('main').hidden"))

    def type(self, keys):
        actions = [{"type": kind, "value": key} for key in keys for kind in ("keyDown", "keyUp")]
        self.command("PerformActions", actions=[{"type": "key", "id": "keys", "actions": actions}])

    def point(self, selector, *shares, y=10, press=False):
        """Moves the mouse over shares of an element's width, perhaps with its button held."""
        area = self.evaluate(
            f"document.querySelector({selector!r}).getBoundingClientRect().toJSON()"
        )
        actions = [
            {
                "type": "pointerMove",
                "x": int(area["x"] + share * area["width"]),
                "y": int(area["y"] + y),
            }
            for share in shares
        ]
        if press:
            actions.insert(1, {"type": "pointerDown", "button": 0})
            actions.append({"type": "pointerUp", "button": 0})
        self.command(
            "PerformActions", actions=[{"type": "pointer", "id": "mouse", "actions": actions}]
        )


@contextlib.contextmanager
def firefox(folder):
    settings = (
        f"user_pref({json.dumps(name)}, {json.dumps(value)});\n"
        for name, value in PREFERENCES.items()
    )
    (folder / "user.js").write_text("".join(settings))
    command = ["firefox-esr", "--headless", "--marionette", "--no-remote", "--profile", folder]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
        try:
            port = folder / "MarionetteActivePort"
            wait_until(lambda: port.exists() and port.read_text())
            address = ("127.0.0.1", int(port.read_text()))
            with socket.create_connection(address, timeout=120) as connection:
                yield Firefox(connection.makefile("rwb"))
        finally:
            process.terminate()
