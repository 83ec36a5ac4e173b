/* Runs in the signal handler. */
/* Registers, calls and signal frames of Linux on x86-64. */
#include "walk/native/cpu.h"

#include <ucontext.h>

#include "walk/native/registers.h"

static const uint8_t context_index[VP_CPU_REGISTERS] = {
    REG_RAX, REG_RDX, REG_RCX, REG_RBX, REG_RSI, REG_RDI, REG_RBP, REG_RSP, REG_R8,
    REG_R9,  REG_R10, REG_R11, REG_R12, REG_R13, REG_R14, REG_R15, REG_RIP};

void vp_cursor_from_signal(vp_cursor *cursor, const void *ucontext) {
    const greg_t *saved = ((const ucontext_t *)ucontext)->uc_mcontext.gregs;
    vp_cursor_begin(cursor, saved[REG_RIP], saved[REG_RSP], true);
    for (unsigned number = 0; number < VP_RA; number++)
        vp_register_set(cursor, number, saved[context_index[number]]);
}

bool vp_cpu_leave_signal(vp_cursor *cursor, vp_memory_reader *memory) {
    uintptr_t saved = cursor->sp + offsetof(ucontext_t, uc_mcontext.gregs);
    for (unsigned number = 0; number < VP_RA; number++)
        vp_register_spill(cursor, number, saved + context_index[number] * sizeof(greg_t));
    cursor->exact = true;
    return vp_read_word(memory, saved + REG_RIP * sizeof(greg_t), &cursor->pc) &&
           vp_read_word(memory, saved + REG_RSP * sizeof(greg_t), &cursor->sp);
}

bool vp_cpu_is_signal_return(vp_memory_reader *memory, uintptr_t address) {
    /* mov $SYS_rt_sigreturn, %rax; syscall */
    static const uint8_t expected[] = {0x48, 0xc7, 0xc0, 0x0f, 0, 0, 0, 0x0f, 0x05};
    uint8_t code[sizeof expected];
    return vp_memory_read(memory, address, code, sizeof code) &&
           !memcmp(code, expected, sizeof code);
}

uint64_t vp_cpu_plt_pointer(const uint8_t code[VP_PLT_ENTRY], uint64_t address) {
    size_t at = code[0] == 0xf3 ? 4 : 0; /* endbr64 */
    at += code[at] == 0xf2;              /* bnd */
    if (code[at] != 0xff || code[at + 1] != 0x25)
        return 0;
    int32_t distance;
    memcpy(&distance, code + at + 2, sizeof distance);
    return address + at + 6 + distance;
}
