"""Why a test cannot run on a port, and the parts of the names of those that cannot."""

QEMU = {
    "qemu has no seccomp, by which the test denies a system call": [
        "[container]",
        "[perf_event_open]",
        "test_without_a_clock",
        "test_without_the_calls",
        "test_a_daemon_on_a_kernel_without",
    ],
    "qemu has no perf clock": ["test_the_clock_does_not_lock"],
    "qemu has 32 timers for all threads": ["test_no_call_is_interrupted"],
    "qemu ignores a limit on address space": ["test_without_memory_it_refuses"],
    "qemu's own thread keeps the process alive": ["[main-thread-first]"],
    "under qemu, a thread is not known by its id until it has had a sample": [
        "test_threads_that_began_before"
    ],
    "under qemu, Python does not fail at once": ["test_a_missing_script_leaves"],
    "it runs a program of the host, which cannot load a library for ARM": ["test_fork_and_exec"],
    "no Rust for ARM is installed": ["test_rust_names"],
}

POSIX = {}


def reason_to_skip(test, skips):
    return next((why for why, parts in skips.items() if any(p in test for p in parts)), None)
