"""A stand-in on loopback for Pyroscope's ingest API. It keeps what it accepts.

Its limits are the server's defaults, and its refusals are worded so that a client can tell them
apart as it would the server's.
"""

import collections
import functools
import gzip
import http.server
import itertools
import json
import ssl
import threading
import time
import urllib.parse
from dataclasses import dataclass
from pathlib import Path

BURST_BYTES, BYTES_A_SECOND = 2 << 20, 4 << 20
MOST_SAMPLES, MOST_LABELS, MOST_FRAMES = 16_000, 30, 1000
OWN_LABELS = ["__name__", "__delta__", "__order__", "pyroscope_spy", "service_name"]
HOUR = 3600

Sample = collections.namedtuple("Sample", "frames seconds labels")


def varints(data):
    number = shift = 0
    for byte in data:
        number |= (byte & 127) << shift
        shift += 7
        if byte < 128:
            yield number
            number = shift = 0


def fields(message):
    """The values of a protocol buffer, as a list for each field number."""
    found, data = collections.defaultdict(list), iter(message)
    for key in varints(data):
        value = next(varints(data))
        found[key >> 3].append(bytes(itertools.islice(data, value)) if key & 7 == 2 else value)
    return found


def failure(code, reason):
    """Whatever went wrong, the status is 422."""
    message = f"pushing IngestInput-pprof failed {code}: {reason}"
    return 422, json.dumps({"code": "unknown", "message": message})


@dataclass
class Request:
    path: str
    query: dict
    headers: dict
    body: bytes

    @functools.cached_property
    def profile(self):
        return fields(gzip.decompress(self.body))

    @property
    def start(self):
        return self.profile[9][0] / 1e9

    @property
    def is_wall(self):
        return self.profile[6][fields(self.profile[1][0])[1][0]] == b"wall"

    @functools.cached_property
    def samples(self):
        """As the server keeps them: from the root, and without the leaf end of a deep stack."""
        texts = [text.decode() for text in self.profile[6]]
        names = {each[1][0]: texts[each[2][0]] for each in map(fields, self.profile[5])}
        places = {
            each[1][0]: names[fields(each[4][0])[1][0]] for each in map(fields, self.profile[4])
        }
        return [
            Sample(
                [places[place] for place in varints(each[1][0])][::-1][:MOST_FRAMES],
                next(varints(each[2][0])) / 1e9,
                {texts[label[1][0]]: texts[label[2][0]] for label in map(fields, each[3])},
            )
            for each in map(fields, self.profile[2])
        ]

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
        reply = self.server.reply(request)
        if status == 200:
            status, reply = self.server.judge(request)
        if status == 200:
            self.server.accepted.append(request)
        self.send_response(status)
        self.send_header("Location", "/elsewhere")
        self.end_headers()
        self.wfile.write(reply.encode())

    def log_message(self, *_):
        pass


class StandIn(http.server.ThreadingHTTPServer):
    """Answers with `statuses` and from then on by its limits, but only while it is `awake`."""

    def __init__(self, certificate=None):
        super().__init__(("127.0.0.1", 0), Handler)
        self.accepted, self.statuses, self.reply = [], [], lambda request: ""
        self.oldest, self.newest = time.time() - HOUR, time.time() + 600
        self.allowance, self.last_request = BURST_BYTES, time.monotonic()
        self.awake = threading.Event()
        self.awake.set()
        if certificate:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(certificate)
            self.socket = context.wrap_socket(self.socket, server_side=True)
        self.url = f"http{'s' if certificate else ''}://127.0.0.1:{self.server_port}"
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()

    def judge(self, request):
        now, size = time.monotonic(), len(gzip.decompress(request.body))
        earned, self.last_request = (now - self.last_request) * BYTES_A_SECOND, now
        self.allowance = min(self.allowance + earned, BURST_BYTES)
        if size > self.allowance:
            return failure("resource_exhausted", "push rate limit (4.0 MiB) exceeded")
        self.allowance -= size
        tags = request.query["name"].rstrip("}").partition("{")[2].split(",")
        names = {*OWN_LABELS, *(tag.partition("=")[0] for tag in tags if tag)}
        series = f"profile with labels '{{{', '.join(OWN_LABELS + tags)}}}'"
        if not self.oldest < request.start < self.newest:
            times = request.start, self.oldest, self.newest
            ours, oldest, newest = (time.strftime("%F %T +0000 UTC", time.gmtime(t)) for t in times)
            window = f"the ingestion window starts at {oldest} and ends at {newest}"
            reason = (
                f"{series} is outside of ingestion window (profile timestamp: {ours}, {window})"
            )
        elif len(request.samples) > MOST_SAMPLES:
            reason = f"{series} exceeds the samples count limit"
        elif any(len(names.union(sample.labels)) > MOST_LABELS for sample in request.samples):
            reason = f"{series} has too many label names"
        else:
            return 200, ""
        return failure("invalid_argument", reason)

    def handle_error(self, *_):
        """Clients that give up are part of the tests."""

    def __exit__(self, *_):
        self.awake.set()
        self.shutdown()
        self.server_close()
