"""Each function whose name begins with "keep" ends up holding 16 MiB, and the others nothing."""

import ctypes
import mmap
import sys
import threading

TOTAL = 16 << 20
SESSIONS = {}


class Session:
    def __init__(self):
        self.history = []


class Slotted:
    __slots__ = ("payload",)


Slotted.registry = []


def sized(size):
    """Bytes whose block has this size."""
    return b"x" * (size - sys.getsizeof(b""))


def keep_small():
    SESSIONS["secret"] = session = Session()
    session.history += [bytes(367) for _ in range(TOTAL // 408)]


def keep_large():
    Slotted.registry.append(Slotted())
    Slotted.registry[0].payload = sized(TOTAL)


def keep_grown():
    grown = bytearray()
    while sys.getsizeof(grown) < TOTAL * 0.94:
        grown += bytes(1 << 16)
    return grown


def keep_malloc():
    libc = ctypes.CDLL(None)
    libc.malloc.restype = ctypes.c_void_p
    libc.free(ctypes.c_void_p(libc.malloc(TOTAL * 2)))
    libc.malloc(TOTAL)


def keep_mapped():
    mapped = mmap.mmap(-1, 8 * TOTAL, flags=mmap.MAP_PRIVATE)
    mapped[:TOTAL] = bytes(TOTAL)
    return mapped


def keep_local(ready):
    table = sized(TOTAL)
    ready.set()
    threading.Event().wait()
    return table


def pass_small():
    return len([bytes(367) for _ in range(TOTAL // 408)])


pass_small()
keep_small()
keep_large()
GROWN = keep_grown()
keep_malloc()
MAPPED = keep_mapped()
ready = threading.Event()
threading.Thread(target=keep_local, args=(ready,), name="keeper", daemon=True).start()
ready.wait()
