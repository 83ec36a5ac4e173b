/* Has a SIGTRAP handler called after each instruction, by the CPU's trap flag. */
#pragma once

#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <ucontext.h>

#define STEPPING_BREAK() __asm__ volatile("int3; nop" ::: "memory")

enum { STEPPING_TRAP_FLAG = 0x100 };

/* The handler calls this first. False if the trap is no step, such as a STEPPING_BREAK(). */
static inline bool stepping_arrive(const siginfo_t *info, ucontext_t *context) {
    context->uc_mcontext.gregs[REG_EFL] &= ~STEPPING_TRAP_FLAG;
    return info->si_code == TRAP_TRACE;
}

/* And this last, to be called again after one more instruction. */
static inline void stepping_go_on(ucontext_t *context) {
    context->uc_mcontext.gregs[REG_EFL] |= STEPPING_TRAP_FLAG;
}

/* The return address, if the step from `pc` and `sp` to `context` was a call; otherwise 0. */
__attribute__((no_sanitize_address)) static inline uintptr_t
stepping_called(uintptr_t pc, uintptr_t sp, const ucontext_t *context) {
    const greg_t *now = context->uc_mcontext.gregs;
    uintptr_t top = *(const uintptr_t *)now[REG_RSP];
    return (uintptr_t)now[REG_RSP] == sp - 8 && top - pc - 2 < 8 && (uintptr_t)now[REG_RIP] != top
               ? top
               : 0;
}
