"""Stock Lua 5.4, recorded as it is."""

import shutil
from pathlib import Path

import pytest

from chance import about, at_least
from harness import PROGRAMS, folded, report, run, vmprof, write_script
from installed import impossible_lua_stacks, names, share, vm_frames

pytestmark = pytest.mark.skipif(not shutil.which("lua5.4"), reason="needs lua5.4")
LUA = PROGRAMS / "lua"
SPEND = """
    function spend(seconds, action)
      local stop = os.clock() + seconds
      while os.clock() < stop do action() end
    end
"""


def record(*command, flags=(), **options):
    result = vmprof("record", "-o", "out.vmprof", *flags, "--", *command, **options)
    return result, folded("out.vmprof")


def record_source(source, **options):
    return record("lua5.4", write_script(SPEND + source, "app.lua"), **options)


def ends_with(*path):
    return lambda stack: tuple(names(stack)[-len(path) :]) == path


def compile_c(source, *flags):
    found = run("pkg-config", "--cflags", "lua5.4").stdout.split()
    run("cc", "-O2", *found, LUA / source, *flags)


@pytest.mark.parametrize("flags", [[], ["--no-native"]])
def test_names_lines_coroutines_and_c_functions(flags):
    _, stacks = record("lua5.4", LUA / "shares.lua", flags=flags)
    start = ("main chunk", "spend")
    resumed = ("coroutine.wrap", "relay", "coroutine.resume", "produce", "arithmetic")
    for wanted, expected in [
        (ends_with(*start, "Account:deposit", "arithmetic"), 0.4),
        (ends_with(*start, *resumed), 0.3),
        ("sorted", 0.2),
        (lambda stack: names(stack)[2:4] == ["matching", "string.gsub"], 0.1),
    ]:
        assert share(stacks, wanted) == about(expected)  # The run takes a second.
    assert share(stacks, ends_with("sorted", "table.sort", "anonymous")) > 0
    # Lua never saves its position in this loop, so the line has to come from a register.
    assert share(stacks, lambda stack: ("arithmetic", 8) in vm_frames(stack, ".lua")) > 0.4
    kinds = {function["name"]: function["kind"] for function in report("out.vmprof")["functions"]}
    assert kinds["arithmetic"] == "lua"


def test_every_stack_existed():
    _, stacks = record("lua5.4", LUA / "churn.lua", 1.5, flags=["-p", "0.0001"])
    assert impossible_lua_stacks(stacks, LUA / "churn.lua") == []
    assert share(stacks, "main chunk") > 0.95
    assert sum(time for _, time in stacks) > at_least(1.5)


def test_a_script_keeps_its_hooks_output_and_status():
    source = """
        local events = 0
        local function count() events = events + 1 end
        debug.sethook(count, "crl", 100)
        for i = 1, 1000000 do math.abs(i) end
        print(debug.gethook() == count, events, package.loaded.vmprof, collectgarbage("count") > 0)
        os.exit(3)
    """
    result, stacks = record_source(source, status=3)
    assert result.stdout == run("lua5.4", "app.lua", status=3).stdout
    assert share(stacks, "count") > 0


def test_a_reused_address_gets_the_new_name():
    source = """
        for round = 1, 60 do
          local name = round % 2 == 0 and "even" or "odds"
          local chunk = "local function " .. name .. "() for i = 1, 1000000 do end end "
          local made = load(chunk .. "return " .. name)()
          if name == "even" then made() else pcall(made) end
          made = nil
          collectgarbage()
        end
    """
    _, stacks = record_source(source)
    assert share(stacks, ends_with("main chunk", "even")) > 0
    assert share(stacks, ends_with("pcall", "odds")) > 0
    assert share(stacks, ends_with("pcall", "even")) == 0
    assert share(stacks, ends_with("main chunk", "odds")) == 0


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_functions_are_named_as_they_are_defined(newline):
    loop = "for i = 1, 1e7 do end"
    lines = [
        "\ufefflocal t = {a = {}}",
        f"function t.a.dotted() {loop} end t.a.dotted()",
        f"t.assigned = function (...) {loop} end t.assigned() -- function other()",
        f"local s = 'function fake()' local function quoted() {loop} end quoted()",
        f"local function outer() pcall(function() {loop} end) end outer()",
        f"local u = {{p = function() end, q = function() {loop} end}} u.q()",
        f"stripped = load(string.dump(function() {loop} end, true)) stripped()",
        "local function long() local x = 0" + newline * 300 + f"{loop} end long()",
    ]
    Path("app.lua").write_bytes(newline.join(lines).encode())
    _, stacks = record("lua5.4", "app.lua")
    found = {frame for stack, _ in stacks for frame in vm_frames(stack, ".lua")}
    expected = {("t.a.dotted", 2), ("t.assigned", 3), ("quoted", 4), ("outer", 5), ("long", 308)}
    assert found >= expected | {("anonymous", 5), ("anonymous", 6)}
    assert share(stacks, "stripped") > 0


def test_native_frames_are_in_place():
    compile_c("module.c", "-shared", "-fPIC", "-o", "module.so")
    source = """
        local module = require "module"
        local function inner() module.work() end
        local function outer() module.each(inner) end
        spend(0.3, function() module.each(outer) end)
    """
    _, stacks = record_source(source)
    each = ("module.each", "module_each", "dispatch")
    path = ("anonymous", *each, "outer", *each, "inner", "module.work", "module_work", "crunch")
    assert share(stacks, ends_with("main chunk", "spend", *path)) > 0.8


def test_waiting_and_garbage_collection():
    source = """
        local function wait() io.popen("sleep 0.4"):read("a") end
        coroutine.wrap(wait)()
        local kept = {}
        spend(1, function() for i = 1, 1000 do kept[i] = {i} end end)
    """
    _, stacks = record_source(source)
    assert share(stacks, "[garbage collection]") > 0.05
    path = ["main chunk", "coroutine.wrap", "wait", "FILE*:read"]
    stacks = folded("out.vmprof", "--wall")
    assert sum(time for stack, time in stacks if names(stack)[:4] == path) > 0.2


def test_a_program_that_embeds_lua():
    compile_c("host.c", "-o", "host", *run("pkg-config", "--libs", "lua5.4").stdout.split())
    for name in "ab":
        source = f"function {name}() for i = 1, 1e6 do end end\n"
        write_script(source + f"for i = 1, 50 do {name}() coroutine.yield() end", f"{name}.lua")
    _, stacks = record("./host", "a.lua", "b.lua")
    assert share(stacks, ends_with("serve", "main chunk", "a")) > 0.05
    assert share(stacks, ends_with("main", "serve", "main chunk", "b")) > 0.05


def test_require_and_the_installed_command(installed):
    source = """
        local vmprof = require "vmprof"
        print(pcall(vmprof.disable))
        print(pcall(vmprof.enable, "own.vmprof"))
        local function busy() for i = 1, 100000 do end end
        spend(0.2, busy)
        print(vmprof.is_enabled())
    """
    script = write_script(SPEND + source, "app.lua")
    path = {"LUA_CPATH": f"{installed.prefix}/lib/lua/5.4/?.so"}
    assert run("lua5.4", script, env=path).stdout == "false\tvmprof is not enabled\ntrue\ntrue\n"
    assert report("own.vmprof")["complete"]
    assert share(folded("own.vmprof"), "busy") > 0.8

    write_script(SPEND + "require 'vmprof' spend(0.2, os.time)", "app.lua")
    installed.record("lua5.4", script, env=path)
    assert share(folded("out.vmprof"), lambda stack: names(stack).count("spend") == 1) > 0.8
