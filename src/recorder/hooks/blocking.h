/* Times the C library's functions that may block, and counts readings of the clock. */
#pragma once

#include "recorder/hooks/imports.h"

extern const vp_hook vp_blocking_hooks[];

/* The timer's numbers for the functions that are hooked elsewhere. */
enum { VP_TIMED_WAIT4, VP_TIMED_ELSEWHERE };
