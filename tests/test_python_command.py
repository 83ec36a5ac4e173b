"""python -m vmprof."""

import json
import signal
from pathlib import Path

import pytest

from harness import PROGRAMS, report, write_script

TWO_LOOPS = PROGRAMS / "two_loops.py"
SELF_PORTRAIT = """
import os, pickle, sys
class Thing: pass
pickle.dumps(Thing())
print(__name__, __spec__ and __spec__.name, sys.argv, sys.path, sys.flags, sys.warnoptions)
print(sys._xoptions, os.environ.get("LC_CTYPE"), sys._getframe().f_back is None, input())
"""


def state_of(python, path):
    code = f"""if True:
        import json, vmprof
        state = vmprof.reader._read_prof(open({path!r}, "rb"))
        print(json.dumps([state.version, state.period, state.profile_lines, state.profile_memory]))
    """
    return json.loads(python("-c", code).stdout)


@pytest.mark.core
def test_without_an_output_it_prints_the_summary_and_keeps_nothing(python):
    assert "burn" in python("-m", "vmprof", TWO_LOOPS).stdout
    assert not list(Path().iterdir())


@pytest.mark.parametrize(
    ("name", "classic"), [("out", True), ("a.prof", True), ("a.vmprof", False)]
)
def test_an_output_is_classic_unless_its_ending_says_otherwise(python, name, classic):
    result = python("-m", "vmprof", "-o", name, write_script("pass"))
    assert (result.stdout, result.stderr) == ("", "")
    assert Path(name).read_bytes().startswith(bytes(8)) == classic and report(name)["complete"]


@pytest.mark.parametrize(
    ("flags", "program"),
    [
        ([], ["app.py", "-o", "x", "--", "é"]),
        (["-B", "-X", "a=b", "-Wignore"], ["app.py", "--", "-m"]),
        (["-O"], ["-m", "package", "-p"]),
    ],
)
def test_the_program_sees_plain_python(each_python, flags, program):
    write_script(SELF_PORTRAIT)
    Path("package").mkdir()
    write_script("print('imported once')", "package/__init__.py")
    write_script(SELF_PORTRAIT, "package/__main__.py")
    options = {"input": "typed\n", "env": {"LC_ALL": "", "LC_CTYPE": "", "LANG": "C"}}
    plain = each_python(*flags, *program, **options)
    profiled = each_python(*flags, "-m", "vmprof", "-o", "out", *program, **options)
    assert (profiled.stdout, profiled.stderr) == (plain.stdout, plain.stderr)


def test_flags_joined_to_the_m_reach_the_program(python):
    write_script("import sys; print(sys.flags.optimize)")
    for words in (["-Om", "vmprof"], ["-Omvmprof"], ["-O", "-mvmprof"]):
        assert python(*words, "--output=out", "app.py").stdout == "1\n"


@pytest.mark.parametrize(
    ("ending", "status"),
    [("sys.exit(7)", 7), ("1 / 0", 1), ("signal.raise_signal(2)", -signal.SIGINT)],
)
def test_any_ending_passes_through_and_leaves_a_whole_profile(python, ending, status):
    write_script(f"import signal, sys\ndef work(): sum(range(5_000_000))\nwork()\n{ending}")
    plain = python("app.py", status=status)
    Path("out").touch()  # as callers do who make a temporary file for it
    assert python("-m", "vmprof", "-o", "out", "app.py", status=status).stderr == plain.stderr
    assert "work" in [function["name"] for function in report("out")["functions"]]
    assert report("out")["complete"] or status < 0


def test_config_fills_in_what_the_command_line_left(python):
    config = (
        "\ufeff[global]\r\nperiod = 0.02\r\nmem = yes\r\nweb = no\r\noutput = 1%.prof #\r\nx=1\r\n"
    )
    Path("a.ini").write_text(config, encoding="utf-8")
    python("-m", "vmprof", "--config", "a.ini", write_script("pass"))
    assert state_of(python, "1%.prof") == [6, 20_000, False, True]
    python("-m", "vmprof", "--config", "a.ini", "-p", "0.01", "--lines", "-o", "b", "-n", "app.py")
    assert state_of(python, "b") == [6, 10_000, True, True]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("absent.py", "absent.py"),
        ("-m absent", "absent"),
        ("-m json.absent", "json.absent"),
        ("-m email", "email"),
        ("-p 1 app.py", "period"),
        ("-p nan app.py", "period"),
        ("--config absent.ini app.py", "absent.ini"),
        ("--config app.py app.py", "section"),
        ("-o absent/out app.py", "absent/out"),
    ],
)
def test_bad_input_gets_one_line_and_changes_nothing(python, arguments, cause):
    write_script("print('ran')")
    Path("out").write_text("kept")
    result = python("-m", "vmprof", "-o", "out", *arguments.split(), status=None)
    assert result.returncode > 0 and result.stdout == "" and Path("out").read_text() == "kept"
    assert cause in result.stderr and result.stderr.count("\n") == 1


def test_the_quick_parser_agrees_with_argparse(python):
    code = """if True:
        import random
        from vmprof import cli
        words = "-m -n -o -p --mem --lines --web --output --web-url -- -x 0.5 a b.py".split()
        rng, taken = random.Random(1), 0
        for _ in range(1500):
            argv = rng.choices(words, k=rng.randint(0, 6))
            if quick := cli._parse_plain(argv):
                taken += 1
                assert quick == vars(cli.parse_args(argv)), argv
        assert taken > 200
    """
    python("-c", code)


def test_web_shows_a_local_page(python):
    headless = {"BROWSER": "", "DISPLAY": "", "WAYLAND_DISPLAY": "", "TMPDIR": str(Path.cwd())}
    result = python("-m", "vmprof", "--web", "--web-auth", "unused", TWO_LOOPS, env=headless)
    [page] = Path.cwd().rglob("*.html")
    assert str(page) in result.stdout + result.stderr and page.stat().st_size > 10_000
