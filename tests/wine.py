"""Lets the tests, which run on Linux, start the programs of a build for Windows."""

import os
import shlex
from pathlib import Path

# Why a test cannot run there, and the parts of the names of those that cannot.
SKIPS = {
    "Windows has no fork": [
        "test_a_fork_and_signal",
        "fault[killed child]",
        "share[work in children]",
        "test_fork",
        "in_the_one_file[fork",
        "test_a_daemon_that_outlives",
        "test_outputs.py::test_a_daemon",
    ],
    "Windows has no signals": [
        "leaves_a_whole_profile[signal.",
        "test_a_signal_reaches",
        "test_outputs.py::test_a_killed_run",
        "test_an_early_interrupt",
        "test_being_stopped",
        "test_threads_that_are_cancelled",
        "test_single_step.py",
        "test_the_programs_own_signals",
        "test_time_with_our_signal_blocked",
    ],
    "Windows has no seccomp": [
        "[container]",
        "[perf_event_open]",
        "test_without_a_clock",
        "test_without_the_calls",
        "test_a_daemon_on_a_kernel",
        "test_a_sandbox",
        "that_had_to_end",
    ],
    "Windows has no setrlimit or LD_PRELOAD, by which the test gets at the program": [
        "test_single_step.py",
        "test_a_daemon_keeps",
        "test_with_a_resource_used_up",
        "test_without_memory",
        "that_runs_out_of_memory",
        "test_one_refused_allocation",
    ],
    "on Windows a running process cannot be attached to": ["test_attach.py", "test_attach_refuses"],
    "Windows has no /proc or FIFOs": ["test_without_proc", "test_a_slow_output"],
    "Windows does not let a loaded library be replaced": ["test_a_library_replaced"],
    "on Windows, `record` cannot enter Python under -I": ["gives_it[cpython3.14-flags1"],
    "test_windows.py has its counterpart": [
        "test_a_full_disk",
        "test_web_shows",
        "test_a_reader_that_goes_away",
        "test_for_another_python",
        "test_the_handler_calls_only",
        "test_nothing_stays_changed",
        "test_native_programs_end",
        "-126-Permission denied",
        "-0-statically linked",
    ],
    "Windows has no perf or OProfile": ["test_agents.py"],
    "the Lua binding is not built for Windows": ["test_lua.py"],
    "no libcurl for Windows is installed": ["test_push.py", "test_pushing_", "test_a_hung_server"],
    "it runs commands for Linux": [
        "test_guide[",
        "test_a_framework_and",
        "test_packaging.py",
        "test_launcher.py",
        "test_a_late_process",
    ],
    "Windows allows no such file name": ["test_viewer.py::test_hostile_names"],
    "it steers `view` by $BROWSER and $TMPDIR, which Windows does not have": [
        "test_view_prints_a_private_path",
        "test_view_hands_the_browser",
        "test_view_writes_where_a_snap",
        "test_failed_view_leaves",
    ],
    "no PyPy for Windows is installed": ["test_pypy.py"],
    "the original vmprof is installed for Linux alone": ["test_classic_peers.py"],
    "it compiles programs for Linux; see test_windows.py": [
        "test_embedding.py",
        "test_native_frames.py",
    ],
    "Wine's console does not act on escape sequences": [
        "test_colour_is_for_terminals",
        "test_top.py::test_it_",
        "test_top.py::test_keys",
        "test_top.py::test_the_terminal",
        "test_top.py::test_a_command",
        "test_top.py::test_leaving",
        "test_top.py::test_a_missing_command",
    ],
    "Wine hides Linux's file modes, links and size limits": [
        "test_replacing_keeps_links",
        "test_outputs.py::test_a_link",
        "test_the_ending_of_a_link",
        "test_root_does_not_follow",
        "test_a_failed_conversion_keeps",
    ],
    "it needs a finer time.thread_time() than Windows has": [
        "test_cpu_time_is_under_the_task",
        "share[native hot spot]",
        "test_thousands_of_threads",
    ],
    "under Wine, ordinary system calls block on its server": [
        "test_a_healthy_loop",
        "test_a_busy_loop_shows",
        "share[handler that computes]",
        "test_an_idle_loop_gives_way",
        "test_the_clock_does_not_lock",
        "fault[waiting beside an idle pool]",
    ],
    "under Wine, reading memory safely is too slow to keep up": [
        "share[lock convoy]",
        "test_ten_thousand_tasks",
    ],
}


def launcher(program, wine):
    """A script that runs `program`, named like it but for ".exe".

    Among its arguments, other such scripts give way to their programs.
    """
    script = Path(program).with_suffix("")
    text = f"""#!/bin/sh
[ -z "$PYTHONPATH" ] || PYTHONPATH=$(echo "$PYTHONPATH" | tr : ';')
for word; do
    shift
    [ -f "$word.exe" ] && set -- "$@" "$word.exe" || set -- "$@" "$word"
done
export PYTHONUTF8=1
exec {shlex.quote(wine)} {shlex.quote(str(program))} "$@"
"""
    if not script.exists() or script.read_text() != text:
        draft = script.with_suffix(f".{os.getpid()}")
        draft.write_text(text)
        draft.chmod(0o755)
        draft.replace(script)
    return script
