"""What the C interface costs a VM, and how exact and cheap the example VM and Lua come out.

python bench/vm.py [calls] [stacks] [lua]
"""

import os
import re
import statistics
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parent.parent / "tests"))

from harness import PROGRAMS, folded, report, run
from installed import Installed, impossible_lua_stacks, impossible_toy_stacks, share

HERE = Path(__file__).resolve().parent
SPIN = """
local gaps = require "gaps"
if arg[1] == "floor" then gaps.floor() end
local function descend(depth)
  if depth == 0 then print(gaps.spin(1)) else descend(depth - 1) end
end
coroutine.wrap(descend)(30)
"""


def show(what: str, figure: str) -> None:
    print(f"{what:48} {figure}")


def calls(installed: Installed) -> None:
    static = [installed.lib / "libvmprof.a", "-lz", "-lm", "-ldl", "-pthread"]
    run("cc", "-O2", f"-I{installed.prefix}/include", HERE / "vm.c", *static, "-o", "calls")
    runs = [dict(line.split("\t") for line in run("./calls").stdout.splitlines()) for _ in range(3)]
    for what in runs[0]:
        show(what, sorted((r[what] for r in runs), key=lambda text: float(text.split()[0]))[1])
    code = run("objdump", "-d", "--disassemble=enter_and_leave", "calls").stdout
    costly = re.findall(r"\t(?:call|lock|xchg .*\(|mfence|blr?\t|dmb)", code)
    show("calls and atomics in enter + leave", str(len(costly)))


def stacks(installed: Installed) -> None:
    toy, churn = installed.example("toy_static"), PROGRAMS / "lua" / "churn.lua"
    busy = PROGRAMS / "vm" / "calls.toy"
    for what, command, find_impossible in [
        ("interpreter", [toy, busy], lambda found: impossible_toy_stacks(found, busy)),
        ("JIT", [toy, "-j", busy], lambda found: impossible_toy_stacks(found, busy)),
        ("Lua", ["lua5.4", churn, 2], lambda found: impossible_lua_stacks(found, churn)),
    ]:
        samples = lost = impossible = 0
        while samples < 100_000:
            installed.record(*command, flags=["-p", "0.0001"])
            summary = report("out.vmprof")
            samples += summary["samples"]
            lost += summary["lost"]
            impossible += len(find_impossible(folded("out.vmprof")))
        show(f"impossible stacks, {what}", f"{impossible} in {samples:,} ({lost} lost)")


def lua(installed: Installed) -> None:
    flags = run("pkg-config", "--cflags", "lua5.4").stdout.split()
    flags.append("-Wl,-z,nodelete")  # the floor's handler outlives the Lua state
    run("cc", "-O2", "-shared", "-fPIC", *flags, HERE / "vm_lua.c", "-o", "gaps.so")
    Path("spin.lua").write_text(SPIN)
    ways = {
        "floor": lambda: run("lua5.4", "spin.lua", "floor"),
        "vmprof": lambda: installed.record("lua5.4", "spin.lua"),
    }
    rounds = [{name: way().stdout.split() for name, way in ways.items()} for _ in range(11)]
    for name in ways:
        own, other = (statistics.median(float(r[name][i]) for r in rounds) for i in (0, 1))
        show(f"Lua at 1 kHz, 30 deep, {name}", f"{own:.1f} µs a sample, {abs(other):.2%} beside")
    installed.record("lua5.4", PROGRAMS / "lua" / "shares.lua", 0.3)
    found = folded("out.vmprof")
    truth = {"Account:deposit": 0.4, "relay": 0.3, "sorted": 0.2, "matching": 0.1}
    worst = max(abs(share(found, name) - part) for name, part in truth.items())
    show("Lua, worst error of a share", f"{100 * worst:.2f} points")


def main() -> None:
    parts = {"calls": calls, "stacks": stacks, "lua": lua}
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        installed = Installed(Path(folder))
        for name in sys.argv[1:] or parts:
            parts[name](installed)


if __name__ == "__main__":
    main()
