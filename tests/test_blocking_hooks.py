"""The hooks that time blocking calls change neither what is called nor what comes of it."""

from pathlib import Path

import pytest

from harness import forbidding, run

SOURCES = Path(__file__).parent / "programs" / "hooks"
FIXED_ADDRESS = ("-no-pie", "-fno-pie")


def build(name, *flags, output="program"):
    run("cc", "-Wl,-z,lazy,-z,relro,-rpath,$ORIGIN", "-o", output, SOURCES / f"{name}.c", *flags)


def build_library(name, *flags):
    build(name, "-shared", "-fPIC", "-DLIBRARY", *flags, output="libown.so")


def assert_prints(python, expected, *arguments, denied=""):
    assert run("./program", *arguments).stdout == expected
    recorded = run(*forbidding(denied), *python.recorder(), "./program", *arguments)
    assert recorded.stdout == expected


def test_a_library_still_calls_the_programs_own_select(python):
    build_library("own_select")
    build("own_select", *FIXED_ADDRESS, "-L.", "-lown")
    assert_prints(python, "42\n")


def test_an_import_of_another_version_still_leads_to_its_own_library(python):
    Path("versions").write_text("OWN_1 { connect; };")
    build_library("own_connect", "-Wl,--version-script=versions")
    build("own_connect", "-L.", "-lown")
    assert_prints(python, "42\n")


def test_old_condition_variables_and_cancellation_work(python):
    build("old_condition", "-pthread")
    assert_prints(python, "1\n")


def test_clocks_work_in_a_program_that_takes_their_addresses(python):
    build("clock_pointers", *FIXED_ADDRESS)
    assert_prints(python, "0 1\n-1 1\n")


def test_a_sampled_wait_sets_no_floating_point_flag(python):
    build("float_flags", "-lm")
    assert_prints(python, "0\n")


@pytest.mark.parametrize("call", ["writev", "recv"])
def test_a_paced_thread_is_not_paused_amid_calls_that_cannot_be_finished(python, call):
    build("long_transfers", "-pthread")
    assert_prints(python, "whole\n", call, denied="perf_event_open")
