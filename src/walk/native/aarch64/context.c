/* Runs in the signal handler. */
/* Registers, calls and signal frames of Linux on aarch64. */
#include "walk/native/cpu.h"

#include <signal.h>
#include <ucontext.h>

#include "walk/native/registers.h"

void vp_cursor_from_signal(vp_cursor *cursor, const void *ucontext) {
    const mcontext_t *saved = &((const ucontext_t *)ucontext)->uc_mcontext;
    vp_cursor_begin(cursor, saved->pc, saved->sp, true);
    for (unsigned number = 0; number < VP_SP; number++)
        vp_register_set(cursor, number, saved->regs[number]);
}

bool vp_cpu_leave_signal(vp_cursor *cursor, vp_memory_reader *memory) {
    uintptr_t saved = cursor->sp + sizeof(siginfo_t) + offsetof(ucontext_t, uc_mcontext);
    for (unsigned number = 0; number < VP_SP; number++)
        vp_register_spill(cursor, number, saved + offsetof(mcontext_t, regs) + number * 8);
    cursor->exact = true;
    return vp_read_word(memory, saved + offsetof(mcontext_t, pc), &cursor->pc) &&
           vp_read_word(memory, saved + offsetof(mcontext_t, sp), &cursor->sp);
}

bool vp_cpu_is_signal_return(vp_memory_reader *memory, uintptr_t address) {
    uint32_t code[2]; /* mov x8, #SYS_rt_sigreturn; svc #0 */
    return vp_memory_read(memory, address, code, sizeof code) && code[0] == 0xd2801168 &&
           code[1] == 0xd4000001;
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
