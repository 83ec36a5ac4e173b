/* Walks a native stack, one frame a step. All safe in a signal handler. */
#pragma once

#include "platform/memory.h"
#include "walk/native/modules.h"

enum { VP_REGISTERS = 32, VP_CHECKED_MODULES = 8 };

/* A frame of the walk. Only the vp_cursor_from_ functions make one. */
typedef struct {
    uintptr_t pc, sp;
    bool exact; /* `pc` is an interrupted instruction, not a return address */

    /* By DWARF number. One that is `spilled` holds the address of its value, read on demand. */
    uint32_t known, spilled;
    uintptr_t registers[VP_REGISTERS];
    uint16_t checked[VP_CHECKED_MODULES]; /* modules seen to be still loaded during this walk */
} vp_cursor;

void vp_cursor_from_signal(vp_cursor *cursor, const void *ucontext);
/* A thread asleep in the kernel, whose other registers are unknown. */
void vp_cursor_from_sleep(vp_cursor *cursor, uintptr_t pc, uintptr_t sp);
/* The caller of this function. */
void vp_cursor_from_here(vp_cursor *cursor);

/* Gives the values of the registers that calls preserve, as far as a new cursor has them. */
size_t vp_cursor_preserved_registers(const vp_cursor *cursor, uintptr_t values[VP_REGISTERS]);

/* An address inside the instruction that the frame is executing. */
static inline uintptr_t vp_cursor_address(const vp_cursor *cursor) {
    return cursor->pc - !cursor->exact;
}

typedef enum {
    VP_STEP_CALLER,    /* the cursor is now at the caller */
    VP_STEP_ROOT,      /* the frame has no caller */
    VP_STEP_LOST,      /* its caller cannot be known */
    VP_STEP_NO_MODULE, /* it is in no module, so `place` is not filled: perhaps generated code */
} vp_step;

/* Says where the cursor's frame is executing, and moves on to its caller. */
vp_step vp_unwind_step(vp_cursor *cursor, vp_memory_reader *memory, vp_place *place);

/* Whether a frame that is in no module is one at all: it was executing, or a call left it. */
bool vp_cursor_is_code(const vp_cursor *cursor, vp_memory_reader *memory);

/* Steps out of generated code. `frame_size` is as in vmprof_jit_rule. */
vp_step vp_unwind_step_generated(vp_cursor *cursor, vp_memory_reader *memory, uint32_t frame_size);
