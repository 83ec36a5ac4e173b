/* Times the C library's functions that may block, and counts readings of the clock. */
#pragma once

#include "recorder/hooks/imports.h"

extern const vp_hook vp_blocking_hooks[];

/* The timer's numbers for the functions that are hooked elsewhere. */
enum { VP_TIMED_WAIT4, VP_TIMED_FUTEX, VP_TIMED_SPAWN, VP_TIMED_ELSEWHERE };

/* Passes on the six arguments of syscall(SYS_futex), which is how Rust's and C++'s threads wait. */
long vp_call_futex(const long *words);
