/* The registers of x86-64, by DWARF number. */
#pragma once

#include <stdint.h>

enum {
    VP_FP = 6,
    VP_SP = 7,
    VP_RA = 16,
    VP_CPU_REGISTERS = 17,
    VP_CALL_PUSHES = 8, /* bytes that a call puts on the stack */
    VP_CALL_CLOBBERS = 0x0f37,
    VP_LONGEST_INSTRUCTION = 15,
    VP_TRACKED = 7,
};

/* Those that a walk restores: rbx, rbp, r12 to r15, and last the return address. */
static const uint8_t vp_tracked[VP_TRACKED] = {3, VP_FP, 12, 13, 14, 15, VP_RA};

/* Wide enough for the usual distance, in words, from a frame's top to a saved register. */
typedef int8_t vp_slot;

static inline uintptr_t vp_cpu_strip_signature(uintptr_t address) {
    return address;
}
