/* A cursor's registers. All safe in a signal handler. */
#pragma once

#include "cpu_registers.h"
#include "walk/native/unwind.h"

static inline bool vp_read_word(vp_memory_reader *memory, uintptr_t address, uintptr_t *word) {
    return vp_memory_read(memory, address, word, sizeof *word);
}

static inline void vp_cursor_begin(vp_cursor *cursor, uintptr_t pc, uintptr_t sp, bool exact) {
    cursor->pc = pc;
    cursor->sp = sp;
    cursor->exact = exact;
    cursor->known = cursor->spilled = 0;
    memset(cursor->checked, 0, sizeof cursor->checked);
}

static inline void vp_register_set(vp_cursor *cursor, unsigned number, uintptr_t value) {
    cursor->registers[number] = value;
    cursor->known |= 1U << number;
    cursor->spilled &= ~(1U << number);
}

static inline void vp_register_spill(vp_cursor *cursor, unsigned number, uintptr_t address) {
    cursor->registers[number] = address;
    cursor->known |= 1U << number;
    cursor->spilled |= 1U << number;
}

static inline bool vp_register_get(const vp_cursor *cursor, vp_memory_reader *memory,
                                   uint64_t number, uintptr_t *value) {
    if (number == VP_SP) {
        *value = cursor->sp;
        return true;
    }
    if (number >= VP_CPU_REGISTERS || !(cursor->known >> number & 1))
        return false;
    *value = cursor->registers[number];
    return !(cursor->spilled >> number & 1) || vp_read_word(memory, *value, value);
}

static inline vp_step vp_enter_caller(vp_cursor *cursor, uintptr_t pc, uintptr_t sp) {
    cursor->pc = vp_cpu_strip_signature(pc);
    cursor->sp = sp;
    cursor->exact = false;
    cursor->known &= ~(VP_CALL_CLOBBERS | 1U << VP_RA);
    return pc ? VP_STEP_CALLER : VP_STEP_ROOT;
}
