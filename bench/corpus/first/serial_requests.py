r"""Planted: requests go one at a time to a server that takes 30 ms over each.

First: session\.get|time\.sleep\(0\.03\)
Never: (in|under) \S*serve_forever|readline
"""

import threading
import time
from http.server import BaseHTTPRequestHandler, HTTPServer

import requests


class Slow(BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        time.sleep(0.03)
        self.send_response_only(204)
        self.end_headers()


server = HTTPServer(("127.0.0.1", 0), Slow)
threading.Thread(target=server.serve_forever, daemon=True).start()
session = requests.Session()
session.trust_env = False
for _ in range(60):
    session.get(f"http://127.0.0.1:{server.server_port}/")
