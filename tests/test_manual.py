import os
import re
import shlex
from pathlib import Path

import pytest

from consumers import program
from harness import run, vmprof
from terminal import Terminal


def commands():
    listing = vmprof("--help").stdout.split("Commands:\n")[1].split("\n\n")[0]
    return re.findall(r"^  (\S+)", listing, re.M)


def options_of(command):
    return set(re.findall(r"^  (?:-\w,|   ) (--[\w-]+)", vmprof(command, "--help").stdout, re.M))


def script_for(shell):
    Path("script").write_text(vmprof("completion", shell).stdout)
    return program(shell)


def test_every_command_has_examples():
    assert {"diff", "top", "push"} <= set(commands())
    for command in commands():
        assert "\nExamples:\n" in vmprof(command, "--help").stdout, command


def test_the_man_page_renders_with_every_option():
    page = vmprof("man").stdout
    shown = run(program("groff"), "-man", "-ww", "-Tascii", "-P-cbou", input=page)
    assert not shown.stderr
    for command in commands():
        section = re.split(r"\n   vmprof ", shown.stdout.split(f"\n   vmprof {command} ")[1])[0]
        assert all(option in section for option in options_of(command) - {"--help"}), command


def complete_in_bash(line):
    words = ["", *line.split(" ")]
    call = f"COMP_WORDS=({shlex.join(words[1:])}); COMP_CWORD={len(words) - 2}; "
    call += f"_vmprof vmprof {shlex.join([words[-1], words[-2]])}; echo ${{COMPREPLY[*]}}"
    return set(run(script_for("bash"), "-c", f"source ./script; {call}").stdout.split())


def complete_in_fish(line):
    call = f"source ./script; complete -C {shlex.quote(line)}"
    answer = run(script_for("fish"), "--no-config", "-c", call, env={"HOME": os.getcwd()})
    return {row.split("\t")[0] for row in answer.stdout.splitlines()}


@pytest.mark.parametrize("complete", [complete_in_bash, complete_in_fish])
def test_completion(complete):
    assert set(commands()) <= complete("vmprof ")
    assert complete("vmprof di") == {"diff"}
    assert complete("vmprof convert --format sp") == {"speedscope"}
    for command in commands():
        assert complete(f"vmprof {command} --") == options_of(command)


def test_completion_in_zsh():
    with Terminal(script_for("zsh"), "-f") as shell:
        shell.type("autoload compinit; compinit -uD; source ./script; echo $((6 * 7))\n")
        shell.wait_for("42")
        for start, rest in [("diff --fail", "-above"), ("convert -f spee", "dscope"), ("pu", "sh")]:
            shell.type(f"\x15vmprof {start}\t")
            shell.wait_for(start.split()[-1] + rest)
