"""A loopback server and its client. Each request takes a thread and new code, some a process."""

import ast
import http.client
import http.server
import itertools
import os
import subprocess
import sys
import threading
import time
import warnings
import zlib

SHARE_OF_A_CORE = 0.15
numbers = itertools.count()


class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        number = next(numbers)
        # New code, as one of 500 functions. Names that never recur are tried in limits.py.
        tree = ast.parse("lambda: sum(i * i for i in range(20_000))", mode="eval")
        view = eval(compile(ast.increment_lineno(tree, number % 500), "<template>", "eval"))
        body = zlib.compress(str(view()).encode() * 2000)
        if number % 100 == 0:
            subprocess.run(["true"], check=True)
        if number % 100 == 50:
            child = os.fork()
            if not child:
                view()
                os._exit(0)
            assert os.waitpid(child, 0)[1] == 0
        self.send_response(200)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


warnings.simplefilter("ignore", DeprecationWarning)
server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler)
threading.Thread(target=server.serve_forever, daemon=True).start()
print(os.getpid(), flush=True)
start = time.monotonic()
while (elapsed := time.monotonic() - start) < float(sys.argv[1]):
    time.sleep(max(0, sum(os.times()[:4]) / SHARE_OF_A_CORE - elapsed))
    connection = http.client.HTTPConnection(*server.server_address, timeout=60)
    connection.request("GET", "/")
    assert zlib.decompress(connection.getresponse().read())
    connection.close()
print(next(numbers))
