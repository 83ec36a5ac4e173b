/* What an instruction does to the integer registers and the stack. Safe in a signal handler. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "cpu_registers.h"

typedef enum {
    VP_FLOW_NEXT,
    VP_FLOW_PADDING, /* does nothing, and may lie between functions */
    VP_FLOW_CALL,
    VP_FLOW_BRANCH,
    VP_FLOW_JUMP,
    VP_FLOW_RETURN,   /* or a jump into another function, which returns for this one */
    VP_FLOW_COMPUTED, /* a jump to a computed address */
    VP_FLOW_UNKNOWN   /* such as a trap */
} vp_flow;

typedef enum {
    VP_EFFECT_SET,   /* subject = base + offset */
    VP_EFFECT_LOAD,  /* subject = *(base + offset) */
    VP_EFFECT_STORE, /* *(base + offset) = subject */
} vp_effect_kind;

typedef struct {
    uint8_t kind, subject, base;
    int32_t offset;
} vp_effect;

typedef struct {
    uint8_t length, flow, effect_count;
    int32_t distance;  /* of a branch or jump, from the instruction's start */
    uint32_t clobbers; /* registers that it changes in other ways, after its effects */
    vp_effect effects[3];
} vp_instruction;

/* Decoders may look this far ahead. */
enum { VP_CODE_WINDOW = 32 };

/* False for an instruction that it does not know. */
bool vp_cpu_decode(const uint8_t code[VP_CODE_WINDOW], vp_instruction *instruction);

static inline void vp_instruction_add(vp_instruction *instruction, vp_effect_kind kind,
                                      unsigned subject, unsigned base, int32_t offset) {
    instruction->effects[instruction->effect_count++] =
        (vp_effect){(uint8_t)kind, (uint8_t)subject, (uint8_t)base, offset};
}
