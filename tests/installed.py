"""The library as `make install` leaves it, and programs built against that."""

import re
from itertools import pairwise

from harness import BUILD, ROOT, run

TOY = ROOT / "examples" / "toy" / "demo.toy"


class Installed:
    def __init__(self, folder):
        self.folder = folder
        self.prefix = folder / "prefix"
        run("cmake", "--install", BUILD, "--prefix", folder / "before-moving")
        (folder / "before-moving").rename(self.prefix)
        self.lib = next(self.prefix.glob("**/libvmprof.a")).parent
        self.command = self.prefix / "bin" / "vmprof"

    def compile(self, source, *flags):
        output = self.folder / source.stem
        if not output.exists():
            path = {"PKG_CONFIG_PATH": str(self.lib / "pkgconfig")}
            found = run("pkg-config", "--cflags", "--libs", "vmprof", env=path).stdout.split()
            compiler = "c++" if source.suffix == ".cpp" else "cc"
            strict = ["-O2", "-Wall", "-Wpedantic", "-Werror", f"-Wl,-rpath,{self.lib}"]
            run(compiler, *strict, source, "-o", output, *found, *flags)
        return output

    def example(self, name):
        out = self.folder / "examples"
        if not out.exists():
            settings = [f"-DCMAKE_PREFIX_PATH={self.prefix}", "-DCMAKE_C_FLAGS=-O2 -Wall -Werror"]
            run("cmake", "-S", ROOT / "examples", "-B", out, *settings)
            run("cmake", "--build", out)
        return out / name

    def record(self, *command, flags=(), **options):
        return run(self.command, "record", "-o", "out.vmprof", *flags, "--", *command, **options)


def vm_frames(stack, ending):
    """(name, line) of the frames whose file has this ending."""
    found = (re.fullmatch(rf"(.*) \(.*{re.escape(ending)}:(\d+)\)", frame) for frame in stack)
    return [(match[1], int(match[2])) for match in found if match]


def names(stack):
    return [frame.rsplit(" (", 1)[0] for frame in stack]


def share(stacks, wanted):
    """The part of the time whose stack passes the test, or holds the name."""
    test = wanted if callable(wanted) else lambda stack: wanted in names(stack)
    return sum(time for stack, time in stacks if test(stack)) / sum(time for _, time in stacks)


def impossible_toy_stacks(stacks, program=TOY):
    """The stacks that are no path through the program's calls, from where a coroutine starts."""
    owners, calls, roots = {}, {}, {"main"}
    for number, line in enumerate(program.read_text().splitlines(), 1):
        op, operand, *_ = [*line.split("#")[0].split(), "", ""]
        if op == "def":
            current = operand
        if op:
            owners[number] = current
        if op in ("call", "try"):
            calls[number] = operand
        if op == "spawn":
            roots.add(operand)

    def is_possible(frames):
        return (
            frames[0][0] in roots
            and all(owners.get(line) == name for name, line in frames)
            and all(calls.get(a[1]) == b[0] for a, b in pairwise(frames))
        )

    return [s for s, _ in stacks if (frames := vm_frames(s, ".toy")) and not is_possible(frames)]


def impossible_lua_stacks(stacks, program):
    """The stacks with a call that the program's `-->` comments do not allow."""
    lines = program.read_text().splitlines()
    from_c = {"pcall": {"fail"}, "coroutine.wrap": {"produce", "deep"}}

    def callees(frame):
        for _, line in vm_frames([frame], ".lua"):
            return lines[line - 1].partition("-->")[2].split()
        return from_c.get(names([frame])[0], ())

    def is_possible(frames):
        pairs = zip(frames, names(frames[1:]), strict=False)
        return names(frames)[0] == "main chunk" and all(b in callees(a) for a, b in pairs)

    found = (([f for f in s if ".lua:" in f or "([C]" in f], time) for s, time in stacks)
    return [(s, time) for s, time in found if vm_frames(s, ".lua") and not is_possible(s)]
