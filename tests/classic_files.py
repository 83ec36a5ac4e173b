"""Builds classic files from the format's description, without any of the product's code."""

import random
import struct

MEMORY, LINES, NATIVE, RPYTHON, REAL_TIME = 1, 2, 4, 8, 16
LAYOUTS = {"64": ("q", "q"), "32": ("i", "i"), "win64": ("i", "q")}  # word, address
START = 1_700_000_000


class ClassicFile:
    def __init__(self, version=6, mode=0, layout="64", interpreter="cpython", order="<"):
        self.version, self.mode, self.order = version, mode, order
        self.word, self.address = LAYOUTS[layout]
        self.bytes = bytearray(self.pack("w" * 5, 0, 3, 0, 1000, layout == "win64"))
        name = bytes([len(interpreter)]) + interpreter.encode()
        if version == 0:
            self.bytes += b"\x04" + name
        else:
            self.bytes += bytes([5, 0, version, mode][: 4 if version >= 4 else 3]) + name
        if version >= 5:
            self.bytes += b"\x06" + self.pack("qqq", START, 250_000, 0)

    def pack(self, fields, *values):
        fields = fields.replace("w", self.word).replace("a", self.address)
        return struct.pack(self.order + fields, *values)

    def text(self, text):
        data = text if isinstance(text, bytes) else text.encode()
        return self.pack("w", len(data)) + data

    def meta(self, key, value):
        self.bytes += b"\x07" + self.text(key) + self.text(value)

    def name(self, id, name, marker=b"\x02"):
        self.bytes += marker + self.pack("a", id) + self.text(name)

    def encode_sample(self, slots, thread=1, kib=0, stamp=0):
        """`slots` are outermost first, so a line or a tag follows its id."""
        tail = [thread][: self.version] + ([kib] if self.mode & MEMORY else [])
        record = self.pack("ww" + "a" * len(slots + tail), 1, len(slots), *slots[::-1], *tail)
        return b"\x01" + record + (self.pack("q", stamp) if self.version == 7 else b"")

    def sample(self, *arguments, **options):
        self.bytes += self.encode_sample(*arguments, **options)

    def trailer(self):
        self.bytes += b"\x03" + (self.pack("qqq", START + 3, 0, 0) if self.version >= 5 else b"")
        return self

    def save(self, path):
        with open(path, "wb") as file:
            file.write(self.bytes)
        return path


SOURCE = "".join(f"def f{n}(x):\n    x += {n}\n    x *= 2\n    return x\n\n" for n in range(12))


def random_profile(seed, newest_version=7):
    """A profile of any version, layout and mode, whose functions are those of SOURCE in app.py."""
    rng = random.Random(seed)
    version = rng.choice([v for v in (1, 3, 4, 5, 6, 6, 6, 7, 7) if v <= newest_version])
    mode = {1: 0, 3: MEMORY}.get(version)
    if mode is None:
        mode = (
            rng.choice([0, LINES, RPYTHON]) | rng.choice([0, MEMORY]) | rng.choice([0, REAL_TIME])
        )
    interpreter = "pypy" if mode & RPYTHON else "cpython"
    file = ClassicFile(version, mode, rng.choice(list(LAYOUTS)), interpreter)
    file.meta("argv", f"app.py é {seed}")

    names = {0x1000 + 8 * n: f"py:f{n % 12}:{n % 12 * 5 + 1}:app.py" for n in range(14)}
    names |= {0x2000: "py:<module>:1:/src/vmprof/__main__.py", 0x2008: "py:<module>:1:/src/é<.py"}
    natives = {0x3001 + 16 * n: f"n:native{n}:0:-" for n in range(3)}
    ids, stamp = [*names, 0x4000], 0  # the last has no name
    for _ in range(rng.randint(1, 150)):
        frames = [0x2000] * (rng.random() < 0.9) + rng.choices(ids, k=rng.randint(1, 6))
        leaves = rng.choices(list(natives), k=rng.choice([0, 0, 1, 2]))
        slots = []
        for id in frames + leaves:
            if mode & LINES:
                first = int(names.get(id, "::1").split(":")[2])
                slots += [id, 0 if id in natives else first + rng.randint(0, 3)]
            elif mode & RPYTHON and id in names and rng.random() < 0.3:
                slots += [id, 1, id, 3, *rng.choice([[], [0x1000, 3]]), 0x9000, 6]
            else:
                slots += [id, 7 if id in natives else 1] if mode & RPYTHON else [id]
        for _ in range(rng.choice([1, 1, 4])):
            # Whole quarters of a period, so that sums are exact in any order.
            stamp += rng.choice([-2, 0, 3, 4, 4, 4, 9, 8000]) * 250_000
            file.sample(slots, rng.randint(1, 3), rng.randint(1000, 9000), stamp)
    for id, name in (names | natives).items():
        file.name(id, name, b"\x08" if id in natives else b"\x02")
        if rng.random() < 0.3 and id in names:
            file.name(id, f"n:<native symbol {id:#x}>:0:-", b"\x08")
    return file.trailer() if rng.random() < 0.8 else file
