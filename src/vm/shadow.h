/* Reads the lists that vmprof_enter() builds. All safe in a signal handler. */
#pragma once

#include <stdatomic.h>

#include "vmprof.h"

/* The code of "[switching stacks]"; 0 until the first code object is registered. */
extern _Atomic vmprof_code vp_switching_code;

static inline bool vp_entry_is_intact(const vmprof_entry *copy, vmprof_stack address) {
    return copy->seal == VMPROF_SEAL_(address, copy->caller, copy->code);
}

/* Whether an entry is a local variable, on the C stack that `sp` is on; a VM may keep them on the
 * heap instead. `high` is that stack's end, or 0 if unknown. */
static inline bool vp_entry_is_local(vmprof_stack entry, uintptr_t sp, uintptr_t high) {
    enum { RED_ZONE = 128, USUAL_STACK = 8 << 20 };
    return (uintptr_t)entry >= sp - RED_ZONE && (uintptr_t)entry < (high ? high : sp + USUAL_STACK);
}

bool vp_shadow_walk(vmprof_walk *walk);
