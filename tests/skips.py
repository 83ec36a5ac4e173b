"""Why a test cannot run on a port, and the parts of the names of those that cannot."""

QEMU = {
    "qemu has no seccomp, by which the test denies a system call": [
        "[container]",
        "[perf_event_open]",
        "test_without_a_clock",
        "test_without_the_calls",
        "test_a_daemon_on_a_kernel_without",
        "test_a_sandbox",
        "test_a_paced_thread_is_not_paused",
        "without perf",
    ],
    "qemu has no perf clock": ["test_the_clock_does_not_lock"],
    "qemu has 32 timers for all threads": [
        "test_no_call_is_interrupted",
        "test_thousands_of_threads",
    ],
    "qemu ignores a limit on address space": ["test_without_memory_it_refuses"],
    "qemu has a thread of its own in the process": [
        "[main-thread-first]",
        "test_nothing_stays",
        "test_any_range_of_a_firefox_profile_holds_its_part_of_long_waits[--wall]",
    ],
    "qemu writes a file to show /proc/self/maps, and is killed for its size": [
        "test_a_full_disk_is_reported"
    ],
    "qemu finds ARM's libraries through the environment, which the test empties": [
        "test_a_link_that_appears",
        "test_a_link_in_the_place_of",
    ],
    "the emulator's namespace has only one user": [
        "test_another_users_program",
        "test_root_does_not_follow",
    ],
    "qemu can fork while it holds a lock of its own": ["test_forking_amid_threads"],
    "qemu keeps its own copy of the environment": ["test_pushing_survives_an_outage"],
    "emulation slows the collector, so it misses short waits": ["test_waiting_is_charged"],
    "under qemu, a thread is not known by its id until it has had a sample": [
        "test_threads_that_began_before",
        "test_threads_have_their_python_names",
        "test_a_brief_recording_finds_the_tasks",
    ],
    "under qemu, /proc tells where qemu sleeps, and not what its program waits for": [
        "test_a_sleeping_vm_has_its_frames[options1]",
        "test_a_lock_holder_is_named",
        "test_waiting_and_garbage_collection",
        "test_an_idle_loop_gives_way",
        "share[lock convoy]",
        "fault[GIL hog]",
        "test_a_framework_and_its_launcher",
        "share[GIL held",
        "share[work in children]",
        "fault[killed child]",
        "test_a_thread_that_is_asked_about",
        "test_a_wait_names_its_function_and_its_holder",
    ],
    "emulation slows the event loop, and so changes the share": ["share[handler that computes]"],
    "perf sees qemu's code, and not its program's": ["test_perf_reads"],
    "under qemu, Python does not fail at once": ["test_a_missing_script_leaves"],
    "it runs a program of the host, which cannot load a library for ARM": [
        "test_fork_and_exec",
        "test_launcher.py",
        "test_a_late_process",
        "test_a_killed_run_that",
        "test_an_unchanged_application",
        "test_an_async_endpoint",
        "test_every_series_times_requests",
        "test_a_python_that_cannot_be_read_is_warned_of",
    ],
    "no Rust for ARM is installed": ["test_rust_names"],
}

POSIX = {
    "it needs Linux's own clocks": [
        "test_no_impossible_stack_at_any_instruction",
        "[perf_event_open]",
        "test_without_a_clock",
        "without perf",
        "[container]",
    ],
    "it is about Linux's own calls": [
        "test_the_handler_calls_only",
        "test_without_proc",
        "[unshare",
        "test_a_sandbox",
        "that_had_to_end",
        "test_killing_the_launcher",
        "test_a_pipe_ends_when",
        "test_attach_refuses",
        "test_outputs.py::test_a_killed_run",
        "test_a_collector_that_runs_out",
        "test_a_conversion_that_is_killed",
    ],
    "a signal can cut a call short": ["test_no_call_is_interrupted"],
    "threads are found only after a while": ["test_thousands_of_threads"],
    "time without a CPU counts as waiting": ["test_waiting_is_charged"],
    "only exit() is seen to end a process": ["test_a_pool_that_terminates", "test_fork_and_exec"],
    "the collector shares the program's descriptors": ["test_a_daemon_keeps", "[NOFILE"],
    "SIGURG is not shared with a program that sets it later": ["test_the_programs_own_signals"],
    "it looks for native frames that only unwind tables or full symbol tables show": [
        "test_however_it_ends",
        "test_foreign_stacks",
        "test_no_deadlock_in_malloc",
        "test_native_programs_end_as_they_would[return]",
        "[main-thread-first]",
    ],
}


def reason_to_skip(test, skips):
    return next((why for why, parts in skips.items() if any(p in test for p in parts)), None)
