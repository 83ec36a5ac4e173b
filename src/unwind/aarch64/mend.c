/* Runs in the signal handler. */
/* Lazy binding: the PLT's first entry pushes x16 and x30, and jumps to the loader. */
#include "unwind/elf/mend.h"

enum { PUSHED = 16 };

/* Its jump looks like any stub's, which leaves the stack as the caller had it. */
static void mend_plt(vp_view *view, uintptr_t pc, vp_row *row) {
    const uint32_t push = 0xa9bf7bf0; /* stp x16, x30, [sp, -16]! */
    uint32_t code;
    /* A path from before the push has seen it. After it come adrp, ldr, add and br. */
    if (row->cfa_offset == -PUSHED) {
        row->cfa_offset = 0;
        return;
    }
    for (size_t back = 1; back <= 4 && !row->cfa_offset; back++)
        if (vp_view_read(view, pc - back * sizeof code, &code, sizeof code) && code == push)
            row->cfa_offset = PUSHED;
}

/* glibc's tables leave the push out of the resolver's frame, so x30 lies above it. */
static void mend_resolver(vp_row *row) {
    if (row->recoveries[VP_RA_COLUMN] != VP_AT_OFFSET || row->operands[VP_RA_COLUMN] != 8)
        return;
    row->cfa_offset += PUSHED;
    for (size_t column = 0; column < VP_TRACKED; column++)
        row->operands[column] -= row->recoveries[column] == VP_AT_OFFSET ? PUSHED : 0;
    if (!row->cfa_offset)
        row->recoveries[VP_RA_COLUMN] = VP_SAME; /* it has been popped */
}

void vp_cpu_mend_row(vp_view *view, uintptr_t pc, bool inferred, vp_row *row) {
    if (row->cfa_register != VP_SP)
        return;
    if (!inferred)
        mend_resolver(row);
    else if (row->recoveries[VP_RA_COLUMN] == VP_SAME)
        mend_plt(view, pc, row);
}
