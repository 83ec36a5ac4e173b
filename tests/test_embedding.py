"""VMs built against the installed library."""

import re

import pytest

from chance import about
from harness import PROGRAMS, ROOT, folded, report, run, vmprof, write_script
from installed import TOY, impossible_toy_stacks, names, share, vm_frames


def test_only_what_the_header_declares_is_exported(installed):
    """And the few that our own bindings call, whose header includes it."""
    headers = ["-I", installed.prefix / "include", ROOT / "src" / "recorder" / "bindings.h"]
    header = run("cc", "-E", "-DVMPROF_API=API", *headers).stdout
    declared = set(re.findall(r"^ *API [^;]*?\b(vmprof_\w+)[(;]", header, re.M))
    declared.add("vmprof_label_table_")  # which a collector reads from outside
    symbols = run("nm", "-D", "--defined-only", installed.lib / "libvmprof.so").stdout
    assert {line.split()[-1] for line in symbols.splitlines()} == declared


def test_a_first_profile_takes_twenty_lines(installed):
    source = ROOT / "examples" / "first.c"
    assert len(source.read_text().splitlines()) <= 20
    installed.record(installed.compile(source))
    assert share(folded("out.vmprof"), lambda stack: "fib (fib.my:2)" in stack) > 0.5
    assert {"fib": "mylang"}.items() <= {
        function["name"]: function["kind"] for function in report("out.vmprof")["functions"]
    }.items()


@pytest.mark.parametrize(
    ("example", "options", "flags"),
    [("toy", [], []), ("toy_static", ["-j"], []), ("toy", ["-j"], ["--no-native"])],
)
def test_the_example_vm_is_recorded_once_and_exactly(installed, example, options, flags):
    toy = installed.example(example)
    result = installed.record(toy, *options, TOY, flags=["-p", "0.0002", *flags])
    assert result.stdout == run(toy, TOY).stdout
    stacks = folded("out.vmprof")
    assert impossible_toy_stacks(stacks) == []
    assert share(stacks, lambda stack: "[unknown frames]" in stack) < 0.05
    # The writer does 120,000 rounds of work for every 44,000 of the reader.
    hashing = [(stack, time) for stack, time in stacks if names(stack)[-1] == "hash"]
    assert share(hashing, "writer") == pytest.approx(90 / 123, abs=0.25)
    assert share(hashing, lambda stack: names(stack)[-3:-1] == ["render", "parse"]) > 0
    summary = report("out.vmprof")
    assert 0.5 < summary["cpu_seconds"] / summary["os_cpu_seconds"] < 1.1  # two cores give 2


@pytest.mark.parametrize("options", [[], ["-j"]])
def test_no_instruction_of_a_call_gives_a_wrong_stack(installed, options):
    program = PROGRAMS / "vm" / "calls.toy"
    installed.record(installed.example("toy"), *options, program, flags=["-p", "0.0001"])
    stacks = folded("out.vmprof")
    assert impossible_toy_stacks(stacks, program) == []
    assert share(stacks, "left_leaf") > 0.02
    assert share(stacks, "[switching stacks]") > 0
    assert share(stacks, lambda stack: "[unknown frames]" in stack and "tiny" in names(stack)) == 0


@pytest.mark.parametrize("options", [[], ["-j"]])
def test_a_sleeping_vm_has_its_frames(installed, options):
    script = write_script("def nap\n sleep 4\ndef main\n call nap\n yield\n", "a.toy")
    installed.record(installed.example("toy"), *options, script)
    stacks = folded("out.vmprof", "--wall")
    assert share(stacks, lambda stack: vm_frames(stack, ".toy") == [("main", 4), ("nap", 2)]) > 0.4


def test_a_vm_records_itself(installed):
    run(installed.example("toy_static"), "-j", "-o", "own.vmprof", TOY)
    assert report("own.vmprof")["complete"]
    assert share(folded("own.vmprof"), "hash") > 0.3


def test_names_outlive_their_code_and_their_recording(installed):
    program = installed.compile(PROGRAMS / "vm" / "recordings.cpp")
    assert run(program).stdout == "-2 -2 0 -2 0 0 0\n"

    def found(profile):
        return {name for stack, _ in folded(profile) for name, _ in vm_frames(stack, ".toy")}

    assert found("first.vmprof") == {"before", "retired"}
    assert len(found("second.prof")) == 2
    assert "before" in found("second.prof")


def test_entries_on_the_heap_go_with_their_caller(installed):
    installed.record(installed.compile(PROGRAMS / "vm" / "styles.c"), "stackless")
    stacks = folded("out.vmprof")
    expected = ["main", "stackless", "root", "heavy", "spin"]
    found = share(stacks, lambda stack: [n.split(".")[0] for n in names(stack)[-5:]] == expected)
    assert found == pytest.approx(0.75, abs=0.15)


def test_safe_points(installed):
    installed.record(installed.compile(PROGRAMS / "vm" / "styles.c"), "safe-points")
    stacks = folded("out.vmprof")
    heavy = share(stacks, lambda stack: vm_frames(stack, ".toy") == [("root", 7), ("heavy", 5)])
    assert heavy == pytest.approx(0.75, abs=0.15)
    assert sum(time for _, time in stacks) == about(1)
    assert "safe point" in " ".join(vmprof("report", "out.vmprof").stdout.split())


def test_samples_are_written_during_a_long_survey(installed):
    installed.record(installed.compile(PROGRAMS / "vm" / "slow_survey.c"), status=-9)
    assert report("out.vmprof")["cpu_seconds"] > 0.4


def test_a_slow_walker_leaves_the_program_most_of_its_time(installed):
    result = installed.record(installed.compile(PROGRAMS / "vm" / "slow_walker.c"))
    assert 0 < float(result.stdout) < 0.3
