/* What runs at an address of generated code. */
#pragma once

#include <stdatomic.h>

#include "vmprof.h"
#include "walk/frame.h"

extern atomic_bool vp_jit_used;

/* Whether any code has ever been added. Safe in a signal handler. */
static inline bool vp_jit_is_used(void) {
    return atomic_load(&vp_jit_used);
}

/* Fills `chain` with the functions at `address`, outermost first, and returns how many it wrote:
 * at most VMPROF_MAX_INLINING, and 0 if the address is unknown. `frame_size` is for
 * vp_unwind_step_generated(). Safe in a signal handler. */
size_t vp_jit_find(uintptr_t address, vp_jit_frame *chain, size_t capacity, uint32_t *frame_size);

/* Describes the innermost function at `address`. Not for a signal handler. */
bool vp_jit_resolve(uintptr_t address, vmprof_native_info *info);
