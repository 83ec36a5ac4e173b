/* To land a C++ or Rust exception, libgcc overwrites its own frame's saved registers and return
 * address with those of the frame that catches. Its unwind tables do not show that.
 * All safe in a signal handler. */
#pragma once

#include "unwind/elf/eh_frame.h"

/* Such a function saves the first two registers, which carry the exception. */
static inline bool vp_row_lands_exceptions(const vp_row *row) {
    return (row->first_saved & 3) == 3;
}

/* For a cursor that has just left such a function, whose stack pointer was `sp`: if the landing has
 * begun, moves it on to the frame that catches. The function was `frameless` if it was interrupted
 * after it had given up its frame. */
void vp_finish_landing(vp_cursor *cursor, vp_view *view, uintptr_t sp, bool frameless);
