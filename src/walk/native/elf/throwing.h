/* To land a C++ or Rust exception, libgcc overwrites its own frame's saved registers and return
 * address with those of the frame that catches. Its unwind tables do not show that.
 * All safe in a signal handler. */
#pragma once

#include "walk/native/elf/eh_frame.h"

/* Such a function saves the first two registers, which carry the exception. The loader's resolver
 * saves those too, but with the fifth and sixth. */
static inline bool vp_row_lands_exceptions(const vp_row *row) {
    return (row->first_saved & 0x33) == 3;
}

/* The state of such a function. */
typedef struct {
    uintptr_t sp, function;
    uintptr_t rcx;  /* 0 if unknown; at its end, the distance to its target and then the target */
    bool frameless; /* it was interrupted after it had given up its frame */
} vp_thrower;

/* For a cursor that has just left one: if the landing has begun, moves on to a frame that is
 * still there. Each CPU's folder provides it. */
void vp_finish_landing(vp_cursor *cursor, vp_memory_reader *memory, const vp_thrower *thrower);
