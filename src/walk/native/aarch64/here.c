/* Runs in the signal handler. */
#include "walk/native/registers.h"

__attribute__((used)) static void begin_at_caller(vp_cursor *cursor, uintptr_t pc, uintptr_t sp,
                                                  uintptr_t fp) {
    vp_cursor_begin(cursor, vp_cpu_strip_signature(pc), sp, false);
    vp_register_set(cursor, VP_FP, fp);
}

/* In assembly, because a frame record here does not say where the caller's stack pointer was. */
__asm__(".pushsection .text\n"
        ".balign 4\n"
        ".globl vp_cursor_from_here\n"
        ".hidden vp_cursor_from_here\n"
        ".type vp_cursor_from_here, %function\n"
        "vp_cursor_from_here:\n"
        ".cfi_startproc\n"
        "hint 34\n" /* bti c */
        "mov x1, x30\n"
        "mov x2, sp\n"
        "mov x3, x29\n"
        "b begin_at_caller\n"
        ".cfi_endproc\n"
        ".size vp_cursor_from_here, . - vp_cursor_from_here\n"
        ".popsection");
