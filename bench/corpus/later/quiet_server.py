r"""Planted: waitress is idle most of the time, and its few requests go to stretching a password.

First: pbkdf2_hmac
Never: for a lock|blocked in [^`]*`server\.run
"""

import hashlib
import os
import subprocess
import sys
import threading
from collections.abc import Callable

import waitress

CLIENT = """
import http.client, sys, time
for _ in range(8):
    time.sleep(0.3)
    connection = http.client.HTTPConnection("127.0.0.1", int(sys.argv[1]))
    connection.request("GET", "/")
    connection.getresponse().read()
"""


def app(environ: dict, start_response: Callable[[str, list], object]) -> list[bytes]:
    key = hashlib.pbkdf2_hmac("sha256", b"secret", b"salt", 400_000)
    start_response("200 OK", [])
    return [key]


def visit(port: str) -> None:
    subprocess.run([sys.executable, "-c", CLIENT, port], env={}, check=True)
    os._exit(0)


server = waitress.create_server(app, host="127.0.0.1", port=0)
threading.Thread(target=visit, args=[str(server.effective_port)]).start()
server.run()
