/* Runs in the signal handler. */
#include "walk/native/elf/throwing.h"

#include "walk/native/registers.h"

/* The start of libgcc's struct _Unwind_Context on x86-64: where a frame's registers are saved. */
typedef struct {
    uintptr_t places[18], sp, pc;
} context;

static bool holds(vp_memory_reader *memory, uintptr_t address, uintptr_t expected) {
    uintptr_t word;
    return vp_read_word(memory, address, &word) && word == expected;
}

void vp_finish_landing(vp_cursor *cursor, vp_memory_reader *memory, const vp_thrower *thrower) {
    enum { LARGEST_FRAME = 4096, FRAME_POINTER = 6, RETURN_ADDRESS = 16 };
    if (thrower->frameless) {
        cursor->exact = true; /* it is about to jump there, and no call need precede that place */
        return;
    }
    /* One of its locals describes the frame that catches. From there it copies the frame pointer
     * and then the return address, and last it puts the handler's address in place of that. */
    context outer;
    for (uintptr_t at = thrower->sp, fp;
         cursor->sp - at <= LARGEST_FRAME && vp_memory_read(memory, at, &outer, sizeof outer);
         at += sizeof at) {
        uintptr_t slot = outer.places[RETURN_ADDRESS];
        if (outer.sp <= cursor->sp || slot != outer.sp - sizeof slot)
            continue;
        bool placed = (thrower->rcx == slot || thrower->rcx == outer.sp - cursor->sp) &&
                      holds(memory, slot, outer.pc);
        if (placed || holds(memory, slot, cursor->pc)) {
            cursor->sp = outer.sp;
            return;
        }
        if (outer.places[FRAME_POINTER] >= cursor->sp &&
            vp_register_get(cursor, memory, VP_FP, &fp) &&
            holds(memory, outer.places[FRAME_POINTER], fp))
            cursor->known &= ~(1U << VP_FP);
    }
}
