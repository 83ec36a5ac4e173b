/* The value is in x0, x9 is scratch, and loop counters are above sp. */
#include "emit.h"
#include "toy.h"

static void emit_32(uint32_t word) {
    emit(&word, sizeof word);
}

static void load_scratch(uint64_t value) {
    emit_32(0xd2800009 | (uint32_t)(value & 0xffff) << 5); /* movz x9, bits */
    for (uint32_t part = 1; value >>= 16; part++)
        emit_32(0xf2800009 | part << 21 | (uint32_t)(value & 0xffff) << 5); /* movk x9, bits */
}

void emit_prologue(void) {
    emit_32(0xa9bf7bfd);                        /* stp x29, x30, [sp, -16]! */
    emit_32(0x910003fd);                        /* mov x29, sp */
    emit_32(0xd10003ff | 4 * LOOP_SLOTS << 10); /* sub sp, sp, size */
}

void emit_epilogue(void) {
    emit_32(0x910003bf); /* mov sp, x29 */
    emit_32(0xa8c17bfd); /* ldp x29, x30, [sp], 16 */
    emit_32(0xd65f03c0); /* ret */
}

void emit_work(void) {
    load_scratch(MULTIPLIER);
    emit_32(0x9b097c00); /* mul x0, x0, x9 */
    emit_32(0x91000400); /* add x0, x0, 1 */
}

void emit_call(uintptr_t target) {
    load_scratch(target);
    emit_32(0xd63f0120); /* blr x9 */
}

void emit_set_counter(unsigned slot, uint32_t count) {
    load_scratch(count);
    emit_32(0xb90003e9 | slot << 10); /* str w9, [sp, 4 * slot] */
}

void emit_loop(unsigned slot, const uint8_t *start) {
    emit_32(0xb94003e9 | slot << 10); /* ldr w9, [sp, 4 * slot] */
    emit_32(0x51000529);              /* sub w9, w9, 1 */
    emit_32(0xb90003e9 | slot << 10); /* str w9, [sp, 4 * slot] */
    uint32_t distance = (uint32_t)((start - emit_position()) / 4);
    emit_32(0x35000009 | (distance & 0x7ffff) << 5); /* cbnz w9, start */
}
