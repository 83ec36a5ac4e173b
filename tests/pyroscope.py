"""A stand-in on loopback for Pyroscope's ingest API. It keeps what it is sent."""

import http.server
import ssl
import threading
import urllib.parse
from dataclasses import dataclass
from pathlib import Path


@dataclass
class Request:
    path: str
    query: dict
    headers: dict
    body: bytes

    def saved(self):
        Path("request.pb.gz").write_bytes(self.body)
        return "request.pb.gz"


class Handler(http.server.BaseHTTPRequestHandler):
    def do_POST(self):
        url = urllib.parse.urlsplit(self.path)
        body = self.rfile.read(int(self.headers["Content-Length"]))
        request = Request(url.path, dict(urllib.parse.parse_qsl(url.query)), self.headers, body)
        self.server.awake.wait()
        status = self.server.statuses.pop(0) if self.server.statuses else 200
        if status == 200:
            self.server.accepted.append(request)
        self.send_response(status)
        self.send_header("Location", "/elsewhere")
        self.end_headers()
        self.wfile.write(self.server.reply(request).encode())

    def log_message(self, *_):
        pass


class StandIn(http.server.ThreadingHTTPServer):
    """Answers with `statuses` and from then on with 200, but only while it is `awake`."""

    def __init__(self, certificate=None):
        super().__init__(("127.0.0.1", 0), Handler)
        self.accepted, self.statuses, self.reply = [], [], lambda request: ""
        self.awake = threading.Event()
        self.awake.set()
        if certificate:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(certificate)
            self.socket = context.wrap_socket(self.socket, server_side=True)
        self.url = f"http{'s' if certificate else ''}://127.0.0.1:{self.server_port}"
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()

    def handle_error(self, *_):
        """Clients that give up are part of the tests."""

    def __exit__(self, *_):
        self.awake.set()
        self.shutdown()
        self.server_close()
