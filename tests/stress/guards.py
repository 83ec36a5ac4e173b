"""guards.py [WORD]: takes each guard out of a copy of the source, and expects its test to fail."""

import contextlib
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

from harness import CPYTHONS, DEFAULT_PYTHON, ROOT, run

LINUX, HOOKS, PYTHON = "src/platform/linux/", "src/recorder/hooks/", "src/walk/cpython/"
# The guard: its file, its text, what takes its place, and part of the name of the test.
GUARDS = {
    "no signal in the kernel": (
        LINUX + "kernel.h", "(3ULL << 5)", "(2ULL << 5)", "no_call_is_interrupted"),
    "threads that are often switched lose the fast clock": (
        "src/collector/perf_clocks.c", "!is_often_switched(process, thread)",
        "(!is_often_switched(process, thread) || 1)", "hand_over_quickly"),
    "errno is kept": (
        "src/recorder/linux/interrupt.c", "errno = saved_errno;", "errno = !saved_errno;",
        "no_call_is_interrupted"),
    "no allocation in the handler": (
        "src/recorder/sampler.c", "vp_cursor cursor;",
        "vp_cursor cursor; void *volatile block = __builtin_malloc(3000); __builtin_free(block);",
        "no_deadlock"),
    "a child records for itself": (
        HOOKS + "process.c", "pthread_atfork(vp_before_fork",
        "if (0) pthread_atfork(vp_before_fork", "fork_and_exec"),
    "our own threads are not counted at a fork": (
        HOOKS + "own_threads.c", "threads - ours", "threads + 0 * ours", "forked_workers"),
    "calls that have not begun are left out": (
        PYTHON + "frame_stack.c", "(*position >= 0 || anchor) && ", "", "at_any_instruction"),
    "frames are proved live": (
        PYTHON + "frame_stack.c",
        "address < state->low || address + (uintptr_t)state->py->at->frame.locals > state->high",
        "0", "at_any_instruction"),
    "a chain ends at an entry": (
        PYTHON + "frame_stack.c", "return at_entry || !goes_on;", "return true;",
        "at_any_instruction"),
    "the signal is shared": (
        HOOKS + "signals.c", "if (signal != atomic_load(&vp_interrupts.signal) || ", "if (1 || ",
        "own_signals"),
    "a blanket mask leaves the signal out": (
        HOOKS + "signals.c", "sigdelset(&narrowed, signal);", "", "own_signals"),
    "no cancellation amid a sample": (
        HOOKS + "signals.c", "memset(&ours.sa_mask, 0xff, sizeof ours.sa_mask);",
        "sigfillset(&ours.sa_mask);", "that_are_cancelled"),
    "the handler needs little stack": (
        "src/recorder/sampler.c", "vp_cursor cursor;",
        "vp_cursor cursor; volatile char room[8192]; room[0] = 0; room[4096] = room[0];",
        "foreign_stacks"),
    "memory is probed": (
        "src/platform/memory_reader.c", ": !vp_memory_probe(page))", ": 0)",
        "garbage_return_address"),
    "dead code is forgotten": (
        "src/recorder/cpython.c", "vmprof_forget_code(code);", "", "reused_address"),
    "the middle of a deep stack goes": (
        "src/walk/walk.c", "cut_middle(buffer);", "return cut_middle(buffer), false;",
        "deep_stack"),
    "new threads announce themselves": (
        HOOKS + "threads.c", "vp_on_thread_start();", "", "thousands_of_threads"),
    "older threads are looked for": (
        "src/recorder/thread_events.c", "vp_threads_list(adopt_listed, &began_before);",
        "if (0) vp_threads_list(adopt_listed, &began_before);", "began_before"),
    "_exit ends the recording": (
        HOOKS + "process.c", "    on_exit_with(status, NULL);", "", "however_it_ends and _exit"),
    "other threads' frames are left alone at the end": (
        PYTHON + "threads.c", "if (may_be_freed(py, state) || ",
        "if ((may_be_freed(py, state) && 0) || ", "while_the_interpreter_ends"),
    "code is known by its contents from outside": (
        PYTHON + "code.c", "py->walk->setup.source ? identity_of", "!py->walk ? identity_of",
        "reused_address_is_never_named"),
    "a layout is checked": (
        PYTHON + "open.c", "passes_or_waits(python, walk))",
        "(python->is_checked = true) && (passes_or_waits(python, walk) || 1))",
        "cannot_be_read or does_not_fit"),
    "an interpreter that was unloaded is left alone": (
        PYTHON + "check.c", "if (python->is_resident)", "if (python)", "unloaded_again"),
    "the listener's descriptors are private": (
        "src/recorder/linux/attach_listener.c", "bool is_apart = !syscall",
        "bool is_apart = 1 || !syscall", "has_no_descriptor"),
    "a call that a pause interrupts is restarted": (
        LINUX + "pause.c", "    restart_interrupted_call(tid, &values);",
        "    if (0) restart_interrupted_call(tid, &values);", "no_call_is_interrupted"),
    "a paused thread gets its signal": (
        LINUX + "pause.c", "(intptr_t)thread->signal", "(intptr_t)0", "no_signal_is_lost"),
    "a closed descriptor is opened again": (
        "src/platform/posix/output.c", "if (!vp_recording_file_is_open(file))", "if (!file)",
        "closes_the_collectors"),
    "the launcher passes the interpreter's flags": (
        "python/vmprof/__main__.py", 'return words if joined == "-" else [*words, joined]',
        "return []", "sees_plain_python"),
}  # fmt: skip
TESTS = ["undisturbed", "exactness", "survival", "python_command", "interpreters", "outside"]
TESTS += ["attachable", "attach_undisturbed"]


def passes(selection, seconds=90):
    run("cmake", "--build", "copy/build/release", timeout=1800)
    files = [f"tests/test_{name}.py" for name in TESTS]
    command = [sys.executable, "-m", "pytest", "-xq", "-k", selection, *files]
    clean = {k: v for k, v in os.environ.items() if k not in ("PYTHONPATH", "VMPROF_BUILD")}
    with open("tests.log", "a") as log:
        tests = subprocess.Popen(command, cwd="copy", env=clean, stdout=log, start_new_session=True)
    with contextlib.suppress(subprocess.TimeoutExpired):
        assert tests.wait(seconds) in (0, 1), "no test ran"
    with contextlib.suppress(ProcessLookupError):
        os.killpg(tests.pid, signal.SIGKILL)  # whatever hangs
    return tests.wait() == 0


shutil.rmtree("copy", ignore_errors=True)
for name in run("git", "ls-files", cwd=ROOT).stdout.splitlines():
    copy = Path("copy", name)
    copy.parent.mkdir(parents=True, exist_ok=True)
    shutil.copy(ROOT / name, copy)
pythons = ";".join([DEFAULT_PYTHON, *filter(None, [CPYTHONS.get("cpython3.12")])])
settings = ["-DVMPROF_TESTS=ON", f"-DVMPROF_PYTHONS={pythons}"]
run("cmake", "-S", "copy", "-B", "copy/build/release", "-G", "Ninja", *settings)

chosen = {name: guard for name, guard in GUARDS.items() if "".join(sys.argv[1:]) in name}
unnoticed = 0
for name, (file, text, replacement, selection) in chosen.items():
    path = Path("copy", file)
    source = path.read_text()
    assert source.count(text) == 1, name
    path.write_text(source.replace(text, replacement))
    unnoticed += (passed := passes(selection))
    path.write_text(source)
    print(f"{name}: {'NO TEST FAILS' if passed else 'noticed'}", flush=True)
assert passes(" or ".join(f"({guard[3]})" for guard in chosen.values()), 1800), "with all guards"
sys.exit(unnoticed)
