/* Runs in the signal handler. */
/* Registers, calls and signal frames of Linux on aarch64. */
#include "unwind/cpu.h"

#include <signal.h>
#include <ucontext.h>

#include "unwind/registers.h"

void vp_cursor_from_signal(vp_cursor *cursor, const void *ucontext) {
    const mcontext_t *saved = &((const ucontext_t *)ucontext)->uc_mcontext;
    vp_cursor_begin(cursor, saved->pc, saved->sp, true);
    for (unsigned number = 0; number < VP_SP; number++)
        vp_register_set(cursor, number, saved->regs[number]);
}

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

bool vp_cpu_leave_signal(vp_cursor *cursor, vp_view *view) {
    uintptr_t saved = cursor->sp + sizeof(siginfo_t) + offsetof(ucontext_t, uc_mcontext);
    for (unsigned number = 0; number < VP_SP; number++)
        vp_register_spill(cursor, number, saved + offsetof(mcontext_t, regs) + number * 8);
    cursor->exact = true;
    return vp_read_word(view, saved + offsetof(mcontext_t, pc), &cursor->pc) &&
           vp_read_word(view, saved + offsetof(mcontext_t, sp), &cursor->sp);
}

bool vp_cpu_is_signal_return(vp_view *view, uintptr_t address) {
    uint32_t code[2]; /* mov x8, #SYS_rt_sigreturn; svc #0 */
    return vp_view_read(view, address, code, sizeof code) && code[0] == 0xd2801168 &&
           code[1] == 0xd4000001;
}

bool vp_cpu_follows_call(vp_view *view, uintptr_t address) {
    uint32_t code; /* bl, or blr with or without authentication */
    return address % 4 == 0 && vp_view_read(view, address - 4, &code, sizeof code) &&
           ((code & 0xfc000000) == 0x94000000 || (code & 0xfefff000) == 0xd63f0000);
}

uint64_t vp_cpu_plt_pointer(const uint8_t code[VP_PLT_ENTRY], uint64_t address) {
    uint32_t words[VP_PLT_ENTRY / 4];
    memcpy(words, code, sizeof words);
    size_t first = words[0] == 0xd503245f; /* bti c */
    uint32_t page = words[first], load = words[first + 1];
    /* adrp x16, page; ldr x17, [x16, offset] */
    if ((page & 0x9f00001f) != 0x90000010 || (load & 0xffc003ff) != 0xf9400211)
        return 0;
    int64_t pages = (int32_t)((page >> 5 & 0x7ffff) << 13 | (page >> 29 & 3) << 11) >> 11;
    return ((address + first * 4) & ~0xfffULL) + pages * 4096 + (load >> 10 & 0xfff) * 8;
}
