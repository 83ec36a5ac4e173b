/* Runs in the signal handler. */
#include "unwind/elf/throwing.h"

#include "unwind/cpu.h"
#include "unwind/elf/mend.h"
#include "unwind/registers.h"

/* Whether the instruction that ends at `address` calls `function`, by name. */
static bool calls(vp_view *view, uintptr_t address, uintptr_t function) {
    uint8_t code[VP_PLT_ENTRY];
    bool indirect = false;
    uintptr_t target = vp_cpu_callee(view, address, &indirect), pointer = 0;
    if (indirect)
        pointer = target;
    else if (target != function && vp_view_read(view, target, code, sizeof code))
        pointer = vp_cpu_plt_pointer(code, target);
    return (!pointer || vp_read_word(view, pointer, &target)) && target == function;
}

void vp_undo_landing(vp_cursor *cursor, vp_view *view, uintptr_t function, uintptr_t sp,
                     bool frameless) {
    enum { LARGEST_FRAME = 4096 };
    if (calls(view, cursor->pc, function))
        return;
    if (frameless) {
        cursor->exact = true; /* it is about to jump there, and no call precedes it */
        return;
    }
    /* Its locals still hold the caller's stack pointer and return address, side by side. */
    uintptr_t pair[2];
    for (; cursor->sp - sp <= LARGEST_FRAME && vp_view_read(view, sp, pair, sizeof pair);
         sp += sizeof sp)
        if (pair[0] == cursor->sp && calls(view, pair[1], function)) {
            cursor->pc = pair[1];
            cursor->known = 0;
            return;
        }
}
