/* Runs in the signal handler. */
#include "walk/native/elf/throwing.h"

#include "walk/native/cpu.h"
#include "walk/native/elf/fixup.h"
#include "walk/native/registers.h"

/* Whether the instruction that ends at `address` calls `function`, by name. */
static bool calls(vp_memory_reader *memory, uintptr_t address, uintptr_t function) {
    uint8_t code[VP_PLT_ENTRY];
    bool indirect;
    uintptr_t target = vp_cpu_callee(memory, address, &indirect);
    return target == function ||
           (vp_memory_read(memory, target, code, sizeof code) &&
            vp_read_word(memory, vp_cpu_plt_pointer(code, target), &target) && target == function);
}

/* The stack is as it was until the last instruction, so the walk goes on from the real caller. */
void vp_finish_landing(vp_cursor *cursor, vp_memory_reader *memory, const vp_thrower *thrower) {
    enum { LARGEST_FRAME = 4096 };
    if (calls(memory, cursor->pc, thrower->function))
        return;
    if (cursor->sp == thrower->sp) {
        cursor->exact = true; /* it is about to return there, and no call need precede that place */
        return;
    }
    /* The lowest of its locals still holds the caller's stack pointer and return address. */
    uintptr_t pair[2];
    for (uintptr_t at = thrower->sp;
         cursor->sp - at <= LARGEST_FRAME && vp_memory_read(memory, at, pair, sizeof pair);
         at += sizeof at)
        if (pair[0] == cursor->sp && vp_cpu_follows_call(memory, pair[1])) {
            cursor->known = cursor->pc == pair[1] ? cursor->known : 0;
            cursor->pc = pair[1];
            return;
        }
}
