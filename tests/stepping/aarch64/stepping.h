/* Has a SIGTRAP handler called after each instruction. The CPU has no flag for that, so a copy of
 * the instruction is run before a breakpoint, and those that use their own address are worked out.
 * For one thread. The functions are described in the x86-64 version. */
#pragma once

#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <ucontext.h>

#include "cpu_registers.h"

#define STEPPING_BREAK() __asm__ volatile("brk 1; nop" ::: "memory")
#define STEPPING_BRK 0xd4200000
#define STEPPING_NOP 0xd503201f

enum { STEPPING_SLOT_BITS = 17 };

static struct {
    uint32_t (*slots)[4]; /* an instruction, and a breakpoint for each way on */
    uintptr_t slot, next, taken;
} stepping_state;

static inline bool stepping_arrive(const siginfo_t *info, ucontext_t *context) {
    uintptr_t offset = context->uc_mcontext.pc - stepping_state.slot;
    if (offset == 4 || offset == 8) {
        context->uc_mcontext.pc = offset == 4 ? stepping_state.next : stepping_state.taken;
        return true;
    }
    context->uc_mcontext.pc += info->si_code == TRAP_BRKPT ? 4 : 0;
    return false;
}

static inline uintptr_t stepping_slot_for(uint32_t word) {
    size_t count = 1 << STEPPING_SLOT_BITS, index = word * 0x9e3779b1 >> (32 - STEPPING_SLOT_BITS);
    if (!stepping_state.slots)
        stepping_state.slots =
            mmap(NULL, count * sizeof *stepping_state.slots, PROT_READ | PROT_WRITE | PROT_EXEC,
                 MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    uint32_t *slot = stepping_state.slots[index];
    if (slot[0] != word) {
        slot[0] = word;
        slot[1] = slot[2] = STEPPING_BRK;
        __builtin___clear_cache((char *)slot, (char *)(slot + 3));
    }
    return (uintptr_t)slot;
}

static inline int64_t stepping_field(uint32_t word, unsigned low, unsigned count) {
    return (int32_t)(word << (32 - low - count)) >> (32 - count);
}

/* Does the part that a copy cannot, and gives the instruction that is left to run. */
static inline uint32_t stepping_relocate(uint32_t word, mcontext_t *cpu) {
    if ((word & 0x7c000000) == 0x14000000) { /* b, bl */
        stepping_state.next = cpu->pc + stepping_field(word, 0, 26) * 4;
        cpu->regs[VP_RA] = word >> 31 ? cpu->pc + 4 : cpu->regs[VP_RA];
    } else if ((word & 0xfe000000) == 0xd6000000) { /* br, blr, ret */
        stepping_state.next = vp_cpu_strip_signature(cpu->regs[word >> 5 & 31]);
        cpu->regs[VP_RA] = word >> 21 & 1 ? cpu->pc + 4 : cpu->regs[VP_RA];
    } else if ((word & 0xff000000) == 0x54000000 || (word & 0x7c000000) == 0x34000000) {
        unsigned width = (word & 0x7e000000) == 0x36000000 ? 14 : 19;
        stepping_state.taken = cpu->pc + stepping_field(word, 5, width) * 4;
        return (word & ~(((1U << width) - 1) << 5)) | 2 << 5;
    } else if ((word & 0x1f000000) == 0x10000000) { /* adr, adrp */
        int64_t distance = stepping_field(word, 5, 19) * 4 + (word >> 29 & 3);
        cpu->regs[word & 31] =
            word >> 31 ? (cpu->pc & ~0xfffULL) + distance * 4096 : cpu->pc + distance;
    } else if ((word & 0xbf000000) == 0x18000000) { /* ldr of a literal */
        const void *literal = (const void *)(cpu->pc + stepping_field(word, 5, 19) * 4);
        cpu->regs[word & 31] = word >> 30 ? *(const uint64_t *)literal : *(const uint32_t *)literal;
    } else if ((word & 0x3b000000) == 0x18000000) {
        abort(); /* another kind of literal, which compilers do not use */
    } else if ((word & 0x3fe00000) == 0x08000000) { /* stxr would fail after a trap: stlr */
        cpu->regs[word >> 16 & 31] = 0;
        return word | 0x009ffc00;
    } else {
        return word;
    }
    return STEPPING_NOP;
}

static inline void stepping_go_on(ucontext_t *context) {
    mcontext_t *cpu = &context->uc_mcontext;
    uint32_t word = *(const uint32_t *)cpu->pc;
    if ((word & 0xffe0001f) == STEPPING_BRK)
        return;
    stepping_state.next = cpu->pc + 4;
    cpu->pc = stepping_state.slot = stepping_slot_for(stepping_relocate(word, cpu));
}

static inline uintptr_t stepping_called(uintptr_t pc, uintptr_t sp, const ucontext_t *context) {
    (void)sp;
    const mcontext_t *now = &context->uc_mcontext;
    return now->regs[VP_RA] == pc + 4 && now->pc != pc + 4 ? pc + 4 : 0;
}
