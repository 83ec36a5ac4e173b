"""One build of vmprof records every CPython, and says so first when it cannot."""

import json
import re
import sys
from pathlib import Path

import pytest

from harness import (
    CPYTHONS,
    POSIX,
    PROGRAMS,
    QEMU,
    VMPROF,
    WINDOWS,
    Python,
    folded,
    report,
    run,
    vmprof,
    write_script,
)
from interpreters import (
    EVERYTHING,
    KINDS,
    OTHERS,
    RELEASES,
    SERIES,
    at,
    has,
    posing_as,
    without_folders,
)
from stacks import impossible_among, name_of, named_stacks, seconds_in

pytestmark = pytest.mark.skipif(bool(WINDOWS or POSIX or QEMU), reason="needs Linux itself")
SOURCES = PROGRAMS / "interpreters"
RECORD = [VMPROF, "record", "-o", "out.vmprof", "--"]
NOTHING_INSTALLED = {"PYTHONPATH": ""}
OLD = {name: path for name, path in SERIES.items() if name not in CPYTHONS}


def any_stack(view, *wanted):
    return any(has(without_folders(frames), *wanted) for frames, _ in folded("out.vmprof", *view))


def assert_everything_was_recorded():
    summary = report("out.vmprof", "--wall", "--limit", "100")
    assert summary["warning"] == ""
    assert any_stack([], at("Shop.count", "sorts"), at("Shop.weigh", "weighs"))
    assert any_stack([], at("collect", "collects"), "[garbage collection]")
    assert any_stack(["--wall"], "[task block]", at("block", "blocks"))
    parent = ["[task serve]", at("serve", "gathers")]
    assert any_stack(["--awaiting"], *parent, "[task fetch]", at("fetch", "fetches"))
    # A native frame lies between the Python frame that called it and the one that it calls.
    for names, _ in named_stacks():
        if "Shop.weigh" in names:
            between = names[names.index("Shop.count") + 1 : names.index("Shop.weigh")]
            assert any("sort" in name for name in between), names
    assert {"holds rlock", "wants lock 0"} <= {thread["name"] for thread in summary["threads"]}
    for lock in ("rlock", "lock 0"):
        findings = report("out.vmprof", "--wall", "--thread", f"wants {lock}")["findings"]
        held = f'thread "holds {lock}"', f"held it in {at('hold', 'holds')}"
        assert any(all(part in each["text"] for part in held) for each in findings), findings


@pytest.mark.parametrize("name", OTHERS)
def test_every_feature_works_with_nothing_installed(name):
    run(*RECORD, OTHERS[name], EVERYTHING, "record", env=NOTHING_INSTALLED)
    assert_everything_was_recorded()


@pytest.mark.parametrize("name", OLD)
def test_no_impossible_stack_where_the_package_cannot_be_imported(name):
    python, program = Python(OLD[name]), "import call_graph, json; "
    possible = json.loads(
        python("-c", program + "print(json.dumps(call_graph.trace_stacks()))").stdout
    )
    python.record("-c", program + "call_graph.main('run', 1)", flags=["-p", "1e-4"])
    after_imports = [s for s in folded("out.vmprof") if "[import " not in "".join(s[0])]
    impossible, seconds = impossible_among(after_imports, possible)
    assert impossible == {}
    assert seconds > 0.7


def test_the_extension_works_on_the_first_patch_release(each_python):
    series = each_python.name.removeprefix("cpython")
    first = RELEASES.get(
        f"{series.rstrip('t')}.0{'t' * series.endswith('t')}", each_python.executable
    )
    script = write_script("""
        import asyncio, vmprof
        async def fetch():
            with vmprof.labels(route="home"):
                await asyncio.sleep(0.3)
        with vmprof.record("out.vmprof"):
            asyncio.run(fetch())
    """)
    run(first, script)
    assert seconds_in(named_stacks("out.vmprof", "--awaiting", "--label", "route=home"), "fetch")


def test_a_python_that_uv_runs():
    uv = Path(sys.executable).with_name("uv")
    command = [uv, "run", "--offline", "--no-project", "--no-cache", "--python", KINDS["debian"]]
    run(*RECORD, *command, EVERYTHING, "record", env=NOTHING_INSTALLED)
    assert_everything_was_recorded()


def library_of(python):
    """Its shared library, and its home."""
    probe = "import sys, sysconfig as c; print(sys.base_prefix, c.get_config_var('LDVERSION'))"
    home, version = python("-c", probe).stdout.split()
    return next(Path(home, "lib").rglob(f"libpython{version}.so.1.0"), None), home


# Debian's library, and one of pyenv's from each side of 3.11, in which frames changed.
SHARED = {
    name: path for name, path in OTHERS.items() if re.match(r"debian|pyenv-3\.(9|13)\.", name)
}


@pytest.mark.parametrize("when", ["before", "after"])
@pytest.mark.parametrize("name", SHARED)
def test_a_python_that_is_loaded_later_and_unloaded_again(name, when):
    library, home = library_of(Python(SHARED[name]))
    run("cc", "-o", "loader", SOURCES / "loader.c", "-ldl")
    script = f"import runpy, sys; sys.argv = ['', 'record']; runpy.run_path('{EVERYTHING}')"
    run(*RECORD, "./loader", library, when, script, env={"PYTHONHOME": home})
    assert_everything_was_recorded()


def test_a_program_that_has_its_own_copies_of_pythons_variables():
    flags = run("/usr/bin/python3-config", "--includes", "--ldflags", "--embed").stdout.split()
    run("cc", "-no-pie", "-fno-pie", "-o", "linked", SOURCES / "linked.c", *flags)
    assert "_COPY" in run("readelf", "--relocs", "linked").stdout
    run(*RECORD, "./linked", EVERYTHING, "record", env={"PYTHONHOME": "/usr"})
    assert_everything_was_recorded()


# Each has been followed by a release that moved what the walker reads.
@pytest.mark.parametrize("name", sorted({"3.13.0", "3.14.0", "3.14.0t"} & {*RELEASES}))
def test_a_patch_release_that_is_newer_than_the_table_is_read_by_what_it_publishes(name):
    python = Python(RELEASES[name])
    copy, environment = posing_as(python, 0x0300C8F0 | python.version[1] << 16)
    run(*RECORD, copy, EVERYTHING, "record", env=environment)
    assert ".200" in report("out.vmprof")["processes"][0]["vm"]
    assert_everything_was_recorded()


@pytest.mark.parametrize(
    ("version", "advice"),
    [
        (0x030C00F0, "3.12.0 is not laid out as vmprof expects"),
        (0x036300F0, "older than Python 3.99: run `pip install --upgrade vmprof-next`"),
        (0x030F00A1, "alpha or beta of Python 3.15"),
        (0x030700F0, "older than 3.8"),
    ],
)
def test_a_python_that_cannot_be_read_has_native_frames_and_a_warning_first(version, advice):
    copy, environment = posing_as(Python(KINDS["debian"]), version)
    result = run(*RECORD, copy, "-c", "print(sum(range(20_000_000)))", env=environment)
    assert result.stdout == "199999990000000\n"
    summary = report("out.vmprof")
    assert advice in summary["warning"]
    assert " ".join(vmprof("report", "out.vmprof").stdout.split()).startswith(summary["warning"])
    assert summary["samples"] > 10
    assert "<module>" not in {name_of(f) for frames, _ in folded("out.vmprof") for f in frames}
