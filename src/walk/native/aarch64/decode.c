/* Runs in the signal handler. */
/* Decodes A64 as far as following a stack frame needs (Arm ARM, chapter C4). */
#include "walk/native/elf/instruction.h"

#include <string.h>

enum { ZERO_REGISTER = 31 }; /* the same number as the stack pointer */

static uint32_t bits(uint32_t word, unsigned low, unsigned count) {
    return word >> low & ((1U << count) - 1);
}

static int32_t signed_bits(uint32_t word, unsigned low, unsigned count) {
    return (int32_t)(word << (32 - low - count)) >> (32 - count);
}

static uint32_t general(unsigned number) {
    return number == ZERO_REGISTER ? 0 : 1U << number;
}

static void decode_branch(uint32_t word, vp_instruction *out) {
    if ((word & 0x7c000000) == 0x14000000) {
        out->flow = word >> 31 ? VP_FLOW_CALL : VP_FLOW_JUMP;
        out->distance = signed_bits(word, 0, 26) * 4;
    } else if ((word & 0xff000000) == 0x54000000 || (word & 0x7c000000) == 0x34000000) {
        out->flow = VP_FLOW_BRANCH;
        out->distance = signed_bits(word, 5, (word & 0x7e000000) == 0x36000000 ? 14 : 19) * 4;
    } else if ((word & 0xfefff000) == 0xd63f0000) {
        out->flow = VP_FLOW_CALL;
    } else if (word == 0xd65f03c0 || (word & ~0x400U) == 0xd65f0bff || /* ret, retaa, retab */
               (word & ~0x20U) == 0xd61f0200) { /* br x16 or x17: a stub between functions */
        out->flow = VP_FLOW_RETURN;
    } else if (word == 0xd503201f) {
        out->flow = VP_FLOW_PADDING;
    } else if ((word & 0xffc00000) == 0xd5000000) { /* hints, barriers and system registers */
        out->clobbers = bits(word, 21, 1) ? general(bits(word, 0, 5)) : 0;
    } else if (word == 0xd4000001) { /* svc */
        out->clobbers = 1;
    } else {
        out->flow = VP_FLOW_UNKNOWN;
    }
}

/* Moves one or two registers at `offset`, before or after adding that to the base. */
static void transfer(uint32_t word, vp_instruction *out, unsigned count, bool whole, bool loads,
                     int32_t offset, unsigned mode) {
    enum { POST_INDEX = 1, PRE_INDEX = 3 };
    unsigned base = bits(word, 5, 5);
    for (unsigned i = 0; i < count && !bits(word, 26, 1); i++) {
        unsigned number = bits(word, i * 10, 5);
        if (whole && number != ZERO_REGISTER &&
            !(loads && out->effect_count && out->effects[0].subject == base))
            vp_instruction_add(out, loads ? VP_EFFECT_LOAD : VP_EFFECT_STORE, number, base,
                               (mode == POST_INDEX ? 0 : offset) + (int32_t)i * 8);
        else if (loads)
            out->clobbers |= general(number);
    }
    if (mode == POST_INDEX || mode == PRE_INDEX)
        vp_instruction_add(out, VP_EFFECT_SET, base, base, offset);
}

static void decode_memory(uint32_t word, vp_instruction *out) {
    unsigned size = word >> 30, operation = bits(word, 22, 2);
    bool vector = bits(word, 26, 1), whole = size == 3 && operation < 2;
    if ((word & 0x3a000000) == 0x28000000) { /* a pair */
        int32_t scale = vector ? 4 << size : size == 2 ? 8 : 4;
        transfer(word, out, 2, size == 2, operation & 1, signed_bits(word, 15, 7) * scale,
                 bits(word, 23, 2));
    } else if ((word & 0x3b000000) == 0x39000000) {
        bool prefetch = size == 3 && operation == 2;
        transfer(word, out, !prefetch, whole, operation, (int32_t)bits(word, 10, 12) * 8, 0);
    } else if ((word & 0x3b200000) == 0x38000000) {
        transfer(word, out, 1, whole, operation, signed_bits(word, 12, 9), bits(word, 10, 2));
    } else if (vector) { /* structures, which may step their base */
        out->clobbers = (word & 0xbe800000) == 0x0c800000 ? 1U << bits(word, 5, 5) : 0;
    } else if ((word & 0x3be00c00) != 0x38200800) { /* any but a store at a register's offset */
        out->clobbers = general(bits(word, 0, 5));
        if ((word & 0x3f000000) == 0x08000000) /* exclusives also write a status */
            out->clobbers |= general(bits(word, 16, 5));
    }
}

bool vp_cpu_decode(const uint8_t code[VP_CODE_WINDOW], vp_instruction *instruction) {
    uint32_t word;
    memcpy(&word, code, sizeof word);
    *instruction = (vp_instruction){.length = sizeof word};
    unsigned target = bits(word, 0, 5), group = bits(word, 25, 4);
    if ((word & 0xbf800000) == 0x91000000) { /* add or sub of a constant */
        int32_t amount = (int32_t)(bits(word, 10, 12) << bits(word, 22, 1) * 12);
        vp_instruction_add(instruction, VP_EFFECT_SET, target, bits(word, 5, 5),
                           bits(word, 30, 1) ? -amount : amount);
    } else if ((word & 0xffe0ffe0) == 0xaa0003e0 && general(target) && general(bits(word, 16, 5))) {
        vp_instruction_add(instruction, VP_EFFECT_SET, target, bits(word, 16, 5), 0); /* mov */
    } else if ((word & 0x3fe00000) == 0x0b200000 || (word & 0x7f800000) == 0x12000000 ||
               (word & 0xffa0f800) == 0x04205000) { /* add, sub, and, addvl: these can write sp */
        instruction->clobbers = 1U << target;
    } else if ((group & 0xe) == 0xa) {
        decode_branch(word, instruction);
    } else if ((group & 5) == 4) {
        decode_memory(word, instruction);
    } else if ((group & 0xe) == 8 || (group & 7) == 5) {
        if ((word & 0x1fe00000) != 0x1a400000) /* ccmp has flags there */
            instruction->clobbers = general(target);
    } else if ((word & 0x7f20fc00) == 0x1e200000 || (word & 0xbfe0ec00) == 0x0e002c00) {
        instruction->clobbers = general(target); /* from a vector register, perhaps */
    }
    return word >> 16 != 0;
}
