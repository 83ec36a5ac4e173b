"""We agree with the original, it reads what we write, and its clients run on us."""

import json
from pathlib import Path

import pytest

from classic_files import LINES, MEMORY, SOURCE, ClassicFile, random_profile
from harness import PROGRAMS, PYTHONS, SHARED, run, vmprof
from install_peers import peer

DESCRIBE = PROGRAMS / "describe_stats.py"


def need(name):
    return peer(name) or pytest.skip(f"{name} is not installed: run tests/install_peers.py")


@pytest.fixture(params=["vmprof-0.4", "vmprof-newest"])
def original(request):
    executable = need(request.param)

    def run_original(*arguments):
        return run(executable, *arguments, env={"PYTHONPATH": ""})

    run_original.newest_version = 6 if request.param == "vmprof-0.4" else 7
    return run_original


@pytest.fixture
def client():
    """The folder of the clients' commands, whose environment has no vmprof but ours."""
    executable = need("vmprof-clients")
    probe = "import sys; print('cpython%d.%d' % sys.version_info[:2])"
    if run(executable, "-c", probe).stdout.strip() not in PYTHONS:
        pytest.skip("the package was not built for the clients' Python")
    return executable.parent


def test_stats_and_vmprofshow_agree_with_the_original(python, original):
    Path("app.py").write_text(SOURCE)
    paths = [random_profile(s, original.newest_version).save(f"{s}.prof") for s in range(40)]
    expected = json.loads(original(DESCRIBE, *paths).stdout)
    found = json.loads(python(DESCRIBE, *paths, env={"FORCE_COLOR": "1", "NO_COLOR": ""}).stdout)
    for path in paths:
        for key, value in expected[path].items():
            assert found[path][key] == value, (path, key)


SUMS = """
import collections, json, sys, vmprof
stats, sums = vmprof.read_profile(sys.argv[1]), collections.Counter()
for trace, count, thread, kib in stats.profiles:
    frames = [stats.adr_dict[id] if id > 0 else id for id in trace]
    sums[str((frames, [type(id).__name__ for id in trace], thread, kib))] += count
print(json.dumps([sums, stats.interp, str(stats.start_time), str(stats.end_time)]))
"""


def test_the_original_reads_what_we_convert(original):
    file = ClassicFile(mode=LINES | MEMORY)
    for id, name in {8: "py:main:1:app.py", 16: "py:é:7:app.py", 33: "n:deflate:0:-"}.items():
        file.name(id, name)
    for n in range(100):
        file.sample([8, 2 + n % 3, 16, 9, 33, 0][: 2 + n % 3 * 2], 5 + n % 2, 4000 + n // 10)
    vmprof("convert", file.trailer().save("in.prof"), "-o", "ours.vmprof")
    vmprof("convert", "ours.vmprof", "-o", "out.prof")
    before, after = (json.loads(original("-c", SUMS, p).stdout) for p in ("in.prof", "out.prof"))
    assert after == before


def test_the_original_reads_names_that_the_format_cannot_hold(original):
    Path("in.folded").write_bytes(b"A.run (C:\\\xff.py:3);std::sort (libc.so) 5000\n")
    vmprof("convert", "in.folded", "-o", "out.prof")
    flat = original("-m", "vmprof.show", "out.prof", "flat").stdout
    assert "100.000% - \x1b[37m\x1b[1mstd.sort" in flat
    assert "py:run:" in original("-c", SUMS, "out.prof").stdout


@pytest.mark.skipif(not SHARED.exists(), reason="needs the real profiles")
@pytest.mark.parametrize("name", ["vmprof_cpuburn", "pypy-pystone", "example_with_lines"])
def test_clients_give_the_same_output_as_on_the_original(client, name):
    profile = Path("in.prof")
    profile.write_bytes((SHARED / "classic-profiles" / f"{name}.prof").read_bytes())
    [packages] = need("vmprof-newest").parent.parent.glob("lib/*/site-packages")
    outputs = []
    for env in ({}, {"PYTHONPATH": str(packages)}):
        run(client / "vmprofconvert", "-convert", profile, "--nobrowser", env=env)
        flames = run(client / "vmprof-flamegraph.py", profile, env=env).stdout
        outputs.append((flames, json.loads(Path("in.prof.json").read_text())))
    assert outputs[0] == outputs[1]
    assert outputs[0][0] and outputs[0][1]["threads"]


def test_the_original_reads_what_we_record(python, original):
    python("-m", "vmprof", "--lines", "--mem", "-o", "out.prof", PROGRAMS / "two_loops.py")
    theirs, ours = (json.loads(side("-c", SUMS, "out.prof").stdout) for side in (original, python))
    assert theirs == ours
    listing = original("-m", "vmprof.show", "out.prof", "lines", "--filter", "heavy").stdout
    assert "100.0      burn(0.3)" in listing


def test_the_firefox_converter_runs_a_program_on_us(client):
    Path("app.py").write_text((PROGRAMS / "two_loops.py").read_text())
    run(client / "vmprofconvert", "--nobrowser", "-run", "app.py")
    [thread] = json.loads(Path("app.prof.json").read_text())["threads"]
    assert {"heavy", "light"} <= set(thread["stringArray"])
    assert (
        "main:app.py:24;heavy:app.py:16" in run(client / "vmprof-flamegraph.py", "app.prof").stdout
    )
