/* Runs in the signal handler. */
#include "unwind/elf/throwing.h"

#include "unwind/registers.h"

void vp_finish_landing(vp_cursor *cursor, vp_view *view, uintptr_t sp, bool frameless) {
    enum { LARGEST_FRAME = 4096 };
    if (frameless) {
        cursor->exact = true; /* it is about to jump there, and no call need precede that place */
        return;
    }
    /* Its locals hold the catching frame's stack pointer and return address, side by side. If that
     * address is also where this function's own should be, it has been copied there. */
    uintptr_t pair[2], original;
    for (; cursor->sp - sp <= LARGEST_FRAME && vp_view_read(view, sp, pair, sizeof pair);
         sp += sizeof sp)
        if (pair[1] == cursor->pc && pair[0] > cursor->sp &&
            vp_read_word(view, pair[0] - sizeof sp, &original) && original == cursor->pc) {
            cursor->sp = pair[0];
            return;
        }
}
