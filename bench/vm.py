"""What the C interface costs a VM, and how exact and cheap the example VM and Lua come out.

python bench/vm.py [calls] [stacks] [lua]
"""

import functools
import re
from pathlib import Path

from measuring import HERE, library, run_parts, show
from profilers import FLOOR, KILOHERTZ, OURS, measure_gaps

from harness import PROGRAMS, folded, report, run
from installed import Installed, impossible_lua_stacks, impossible_toy_stacks, share

SPIN = """
local measure = assert(package.loadlib(arg[1], "measure_gaps_for_a_second"))
local function descend(depth)
  if depth > 0 then
    descend(depth - 1)
  else
    while os.clock() < 0.15 do end -- the profiler has started by then
    measure()
  end
end
coroutine.wrap(descend)(30)
"""


@functools.cache
def install() -> Installed:
    return Installed(Path.cwd())


def calls() -> None:
    installed = install()
    static = [installed.lib / "libvmprof.a", "-lz", "-lm", "-ldl", "-pthread"]
    run("cc", "-O2", f"-I{installed.prefix}/include", HERE / "vm.c", *static, "-o", "calls")
    runs = [dict(line.split("\t") for line in run("./calls").stdout.splitlines()) for _ in range(3)]
    for what in runs[0]:
        show(what, sorted((r[what] for r in runs), key=lambda text: float(text.split()[0]))[1])
    code = run("objdump", "-d", "--disassemble=enter_and_leave", "calls").stdout
    costly = re.findall(r"\t(?:call|lock|xchg .*\(|mfence|blr?\t|dmb)", code)
    show("calls and atomics in enter + leave", str(len(costly)))


def stacks() -> None:
    installed = install()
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


def lua() -> None:
    Path("spin.lua").write_text(SPIN)
    spin = ["lua5.4", "spin.lua", library("gaps")]
    costs = measure_gaps([FLOOR, OURS], lambda _: spin, KILOHERTZ, 11)
    floor, cost = costs[FLOOR]["all"], costs[OURS]["all"]
    show("floor at 1 kHz", f"{floor:.2%}")
    show("Lua at 1 kHz, 30 frames, all in", f"{cost:.2%}", "floor + 1", cost <= floor + 0.01)
    OURS.run("lua5.4", PROGRAMS / "lua" / "shares.lua", 0.3)
    found = folded(OURS.output)
    truth = {"Account:deposit": 0.4, "relay": 0.3, "sorted": 0.2, "matching": 0.1}
    worst = max(abs(share(found, name) - part) for name, part in truth.items())
    show("Lua, worst error of a share", f"{100 * worst:.2f} points")


if __name__ == "__main__":
    run_parts(calls, stacks, lua)
