/* Runs in the signal handler. */
#include "walk/native/elf/fixup.h"

/* For lazy binding, the PLT's first entry pushes x16 and x30, and jumps to the loader. */
enum { PUSHED = 16 };

/* Its jump looks like any stub's, which leaves the stack as the caller had it. */
static void mend_plt(vp_memory_reader *memory, uintptr_t pc, vp_row *row) {
    const uint32_t push = 0xa9bf7bf0; /* stp x16, x30, [sp, -16]! */
    uint32_t code;
    /* A path from before the push has seen it. After it come adrp, ldr, add and br. */
    if (row->cfa_offset == -PUSHED) {
        row->cfa_offset = 0;
        return;
    }
    for (size_t back = 1; back <= 4 && !row->cfa_offset; back++)
        if (vp_memory_read(memory, pc - back * sizeof code, &code, sizeof code) && code == push)
            row->cfa_offset = PUSHED;
}

/* glibc's tables leave the push out of the resolver's frame, so x30 lies above it. At its first
 * instruction they do not even say that. */
static void mend_resolver(vp_memory_reader *memory, uintptr_t pc, vp_row *row) {
    const uint32_t first_store = 0xa9b327e8; /* stp x8, x9, [sp, -208]! */
    uint32_t next;
    if (row->recoveries[VP_RA_COLUMN] == VP_SAME && !row->cfa_offset &&
        vp_memory_read(memory, pc + sizeof next, &next, sizeof next) && next == first_store)
        row->cfa_offset = PUSHED;
    if (row->recoveries[VP_RA_COLUMN] != VP_AT_OFFSET || row->operands[VP_RA_COLUMN] != 8)
        return;
    row->cfa_offset += PUSHED;
    for (size_t column = 0; column < VP_TRACKED; column++)
        row->operands[column] -= row->recoveries[column] == VP_AT_OFFSET ? PUSHED : 0;
    if (!row->cfa_offset)
        row->recoveries[VP_RA_COLUMN] = VP_SAME; /* it has been popped */
}

/* The last step but one of a throw, of which the tables say nothing: add sp, sp, xN. */
static bool lands_exception(vp_memory_reader *memory, uintptr_t pc) {
    uint32_t code;
    return vp_memory_read(memory, pc, &code, sizeof code) && (code & 0xffe0ffff) == 0x8b2063ff;
}

void vp_cpu_fix_row(vp_memory_reader *memory, uintptr_t pc, bool inferred, vp_row *row) {
    /* longjmp's tables take its buffer, in x0, for the caller's stack. */
    if (!inferred && (row->cfa_register == 0 || (!row->cfa_offset && lands_exception(memory, pc))))
        row->cfa_register = VP_CPU_REGISTERS;
    if (row->cfa_register != VP_SP)
        return;
    if (!inferred)
        mend_resolver(memory, pc, row);
    else if (row->recoveries[VP_RA_COLUMN] == VP_SAME)
        mend_plt(memory, pc, row);
}

uintptr_t vp_cpu_callee(vp_memory_reader *memory, uintptr_t address, bool *indirect) {
    uint32_t code; /* bl */
    *indirect = false;
    if (!vp_memory_read(memory, address - sizeof code, &code, sizeof code) || code >> 26 != 0x25)
        return 0;
    return address - sizeof code + (uintptr_t)(intptr_t)((int32_t)(code << 6) >> 4);
}
