/* The registers of aarch64, by DWARF number. */
#pragma once

#include <stdint.h>

enum {
    VP_FP = 29,
    VP_RA = 30,
    VP_SP = 31,
    VP_CPU_REGISTERS = 32,
    VP_CALL_PUSHES = 0, /* bytes that a call puts on the stack */
    VP_CALL_CLOBBERS = 0x4007ffff,
    VP_LONGEST_INSTRUCTION = 4,
    VP_TRACKED = 4,
};

/* Those that a walk restores: the ones that frames hang off, and last the return address. */
static const uint8_t vp_tracked[VP_TRACKED] = {19, 20, VP_FP, VP_RA};

/* Wide enough for the usual distance, in words, from a frame's top to a saved register. */
typedef int16_t vp_slot;

static inline uintptr_t vp_cpu_strip_signature(uintptr_t address) {
    register uintptr_t link __asm__("x30") = address;
    __asm__("hint 7" : "+r"(link)); /* xpaclri: does nothing on a CPU that signs nothing */
    return link;
}
