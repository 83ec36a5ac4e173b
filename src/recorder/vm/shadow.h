/* Reads the lists that vmprof_enter() builds. All safe in a signal handler. */
#pragma once

#include <stdatomic.h>

#include "vmprof.h"

/* The code of "[switching stacks]"; 0 until the first code object is registered. */
extern _Atomic vmprof_code vp_switching_code;

static inline bool vp_entry_is_intact(const vmprof_entry *copy, vmprof_stack address) {
    return copy->seal == VMPROF_SEAL_(address, copy->caller, copy->code);
}

/* Whether an entry is a local variable of the C frames from `sp` up to `high`. */
static inline bool vp_entry_is_between(vmprof_stack entry, uintptr_t sp, uintptr_t high) {
    enum { RED_ZONE = 128 };
    return (uintptr_t)entry + RED_ZONE >= sp && (uintptr_t)entry < high;
}

bool vp_shadow_walk(vmprof_walk *walk);
