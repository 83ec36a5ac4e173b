"""Does ordinary work on request, and answers with the seconds that it took. Usage: twin.py SOCKET

A request is a line with a kind of work, the number of its first operation, and how many to do.
"""

import os
import socket
import sys
import time

import ordinary

with socket.socket(socket.AF_UNIX) as connection:
    connection.connect(sys.argv[1])
    connection.sendall(b"%d\n" % os.getpid())
    for request in connection.makefile():
        kind, first, count = request.split()
        operation = ordinary.prepared(kind)
        start = time.perf_counter()
        for number in range(int(first), int(first) + int(count)):
            operation(number)
        connection.sendall(b"%.9f\n" % (time.perf_counter() - start))
