/* Runs in the signal handler. */
#include "walk/native/unwind.h"

#include "base/compiler.h"
#include "walk/native/cpu.h"
#include "walk/native/elf/fixup.h"
#include "walk/native/elf/infer.h"
#include "walk/native/elf/mappings.h"
#include "walk/native/elf/rules.h"
#include "walk/native/elf/throwing.h"
#include "walk/native/registers.h"

/* Interrupts land anywhere, so a long stretch of one rule is cached once for each block. */
enum { BLOCK = 128, SHORTEST_STRETCH = 24 };

static uintptr_t block_key(uintptr_t address) {
    return ~(address / BLOCK);
}

__attribute__((always_inline)) static inline vp_step
follow_rule(vp_cursor *cursor, vp_memory_reader *memory, const vp_rule *rule) {
    if (rule->kind == VP_RULE_SIGNAL)
        return vp_cpu_leave_signal(cursor, memory) ? VP_STEP_CALLER : VP_STEP_LOST;
    if (rule->kind != VP_RULE_FRAME)
        return rule->kind == VP_RULE_ROOT ? VP_STEP_ROOT : VP_STEP_LOST;
    uintptr_t cfa, pc;
    if (!vp_register_get(cursor, memory, rule->cfa_register, &cfa))
        return VP_STEP_LOST;
    cfa += rule->cfa_offset;
    /* A walk must climb. Only a frame that hangs off another register may change stacks. */
    if (cfa == cursor->sp ? !cursor->exact : cfa < cursor->sp && rule->cfa_register == VP_SP)
        return VP_STEP_LOST;
    uint32_t spilled = 0, unknown = 0;
#pragma GCC unroll 8
    for (size_t i = 0; i < VP_RA_COLUMN; i++) {
        if (rule->slots[i] < 0) {
            cursor->registers[vp_tracked[i]] = cfa + rule->slots[i] * sizeof cfa;
            spilled |= 1U << vp_tracked[i];
        } else if (rule->slots[i] == VP_SLOT_UNKNOWN) {
            unknown |= 1U << vp_tracked[i];
        }
    }
    cursor->known = (cursor->known | spilled) & ~unknown;
    cursor->spilled |= spilled;
    vp_slot slot = rule->slots[VP_RA_COLUMN];
    bool found = slot < 0 ? vp_read_word(memory, cfa + slot * sizeof cfa, &pc)
                          : vp_register_get(cursor, memory, VP_RA, &pc);
    return found ? vp_enter_caller(cursor, pc, cfa) : VP_STEP_LOST;
}

static bool recover(const vp_cursor *cursor, vp_reader *reader, uintptr_t expressions,
                    const vp_row *row, size_t column, uintptr_t *value) {
    int32_t operand = row->operands[column];
    switch (row->recoveries[column]) {
    case VP_SAME:
        return column == VP_SP_COLUMN ||
               vp_register_get(cursor, reader->memory, vp_tracked[column], value);
    case VP_IN_REGISTER:
        return vp_register_get(cursor, reader->memory, (uint32_t)operand, value);
    case VP_AT_OFFSET:
        return vp_read_word(reader->memory, *value + operand, value);
    case VP_IS_OFFSET:
        *value += operand;
        return true;
    case VP_AT_EXPRESSION:
    case VP_IS_EXPRESSION:
        reader->at = expressions + operand;
        return vp_expression_evaluate(reader, cursor, value) &&
               (row->recoveries[column] == VP_IS_EXPRESSION ||
                vp_read_word(reader->memory, *value, value));
    default:
        return false;
    }
}

/* For the few rows that no rule can express. */
static VP_NOINLINE vp_step follow_row(vp_cursor *cursor, vp_reader *reader, uintptr_t expressions,
                                      const vp_row *row) {
    uintptr_t cfa = 0, values[VP_COLUMNS];
    if (row->cfa_register == VP_CFA_EXPRESSION) {
        reader->at = expressions + row->cfa_expression;
        if (!vp_expression_evaluate(reader, cursor, &cfa))
            return VP_STEP_LOST;
    } else if (vp_register_get(cursor, reader->memory, row->cfa_register, &cfa)) {
        cfa += row->cfa_offset;
    } else {
        return VP_STEP_LOST;
    }
    bool found[VP_COLUMNS];
    for (size_t column = 0; column < VP_COLUMNS; column++) {
        values[column] = cfa;
        found[column] = recover(cursor, reader, expressions, row, column, &values[column]);
    }
    if (!found[VP_RA_COLUMN] || !found[VP_SP_COLUMN] ||
        (values[VP_SP_COLUMN] == cursor->sp && !cursor->exact))
        return VP_STEP_LOST;
    for (size_t column = 0; column < VP_RA_COLUMN; column++) {
        vp_register_set(cursor, vp_tracked[column], values[column]);
        cursor->known ^= (uint32_t)!found[column] << vp_tracked[column];
    }
    return vp_enter_caller(cursor, values[VP_RA_COLUMN], values[VP_SP_COLUMN]);
}

static bool reduce(const vp_row *row, vp_rule *rule) {
    if (row->recoveries[VP_RA_COLUMN] == VP_UNDEFINED) {
        rule->kind = VP_RULE_ROOT;
        return true;
    }
    for (size_t column = 0; column < VP_TRACKED; column++) {
        int32_t offset = row->operands[column];
        vp_slot slot = (vp_slot)(offset / 8);
        if (row->recoveries[column] == VP_AT_OFFSET && slot < 0 && slot * 8 == offset)
            rule->slots[column] = slot;
        else if (row->recoveries[column] == VP_UNDEFINED)
            rule->slots[column] = VP_SLOT_UNKNOWN;
        else if (row->recoveries[column] != VP_SAME)
            return false;
    }
    rule->kind = VP_RULE_FRAME;
    rule->cfa_register = row->cfa_register;
    rule->cfa_offset = row->cfa_offset;
    return row->cfa_register != VP_CFA_EXPRESSION && row->recoveries[VP_SP_COLUMN] == VP_SAME;
}

static void keep(vp_mapping_table *table, vp_rule *rule, uintptr_t address, vp_place place,
                 vp_span span) {
    bool is_stretch = !rule->purpose && span.end - span.start >= SHORTEST_STRETCH;
    uintptr_t block = address - address % BLOCK;
    uintptr_t start = is_stretch ? VP_MAX(span.start, block) : address;
    rule->start = start;
    rule->length = is_stretch ? VP_MIN(span.end, block + BLOCK) - start : 1;
    rule->file_address = place.address - (uint32_t)(address - start);
    rule->permanent = vp_mappings_get(table, place.module)->permanent;
    if (rule->start == start)
        vp_rule_keep(table->rules, is_stretch ? block_key(address) : address, address, rule);
}

static bool in_signal_return(const vp_cursor *cursor, vp_memory_reader *memory) {
    enum { FIRST_INSTRUCTION = VP_CALL_PUSHES != 0 ? 7 : 4 };
    return vp_cpu_is_signal_return(memory, cursor->pc) ||
           (cursor->exact && vp_cpu_is_signal_return(memory, cursor->pc - FIRST_INSTRUCTION));
}

/* For code without tables: the entry point of an older C library, and the functions of musl that
 * call main or a thread's function, and then at once end it. */
static bool is_outermost(const vp_cursor *cursor, vp_memory_reader *memory) {
    enum { LONGEST_ENTRY_POINT = 64, LONGEST_ENDING = 12 };
    const vp_mapping_table *table = vp_mappings_of(memory);
    if (cursor->exact)
        return false;
    for (uintptr_t end = cursor->pc + 4; end <= cursor->pc + LONGEST_ENDING; end++) {
        bool indirect;
        uintptr_t callee = vp_cpu_callee(memory, end, &indirect);
        if (callee && (callee == table->process_exit || callee == table->thread_exit))
            return true;
    }
    return cursor->pc - table->entry_point <= LONGEST_ENTRY_POINT;
}

static VP_NOINLINE vp_step step_uncached(vp_cursor *cursor, vp_memory_reader *memory,
                                         uint32_t module, unsigned purpose, vp_place *place) {
    vp_mapping_table *table = vp_mappings_of(memory);
    const vp_mapping *mapping = vp_mappings_get(table, module);
    uintptr_t address = vp_cursor_address(cursor);
    vp_reader reader = vp_mapping_reader(mapping, memory);
    vp_rule rule = {.purpose = purpose, .kind = VP_RULE_LOST, .module = (uint16_t)module};
    vp_span span = {address, address + 1};
    vp_fde fde;
    vp_row row;
    bool has_row = false, covered = false;
    *place = (vp_place){module, (uint32_t)(address - mapping->bias)};

    if (in_signal_return(cursor, memory)) {
        rule.kind = VP_RULE_SIGNAL;
        place->address += !cursor->exact; /* no call precedes it */
    } else if (!cursor->exact && !vp_cpu_follows_call(memory, cursor->pc)) {
        /* No call left this address. makecontext plants the start of a function under a new
         * stack's first frame; anything else is not a frame at all. */
        if (!vp_fde_find(&reader, mapping->index, cursor->pc, &fde) || cursor->pc - fde.start > 4)
            return VP_STEP_NO_MODULE;
        place->address++;
        return VP_STEP_ROOT;
    } else if (vp_fde_find(&reader, mapping->index, address, &fde) && address < fde.end) {
        has_row = covered = vp_fde_row(&reader, &fde, address, &row, &span);
    } else if (!reader.failed) {
        if (is_outermost(cursor, memory))
            rule.kind = VP_RULE_ROOT;
        else
            has_row = vp_infer_row(memory, cursor->pc, !cursor->exact, &row, &span.end);
    }
    if (has_row)
        vp_cpu_fix_row(memory, cursor->pc, !covered, &row);
    int32_t depth;
    bool on_frame_pointer = covered && row.cfa_register == VP_FP;
    if (on_frame_pointer && purpose & VP_FOR_SP &&
        vp_infer_frame_depth(memory, (vp_span){fde.start, fde.end}, cursor->pc, &depth)) {
        row.cfa_register = VP_SP;
        row.cfa_offset = (int32_t)((uint32_t)row.cfa_offset + depth);
    }
    if (covered && vp_row_lands_exceptions(&row)) {
        enum { RCX = 2 };
        vp_thrower thrower = {cursor->sp, fde.start,
                              .frameless = cursor->exact && !on_frame_pointer};
        vp_register_get(cursor, memory, RCX, &thrower.rcx);
        vp_step step = follow_row(cursor, &reader, fde.common, &row);
        if (step == VP_STEP_CALLER)
            vp_finish_landing(cursor, memory, &thrower);
        return step;
    }
    if (has_row && !reduce(&row, &rule))
        return follow_row(cursor, &reader, covered ? fde.common : 0, &row);
    if (!reader.failed)
        keep(table, &rule, address, *place, span);
    return follow_rule(cursor, memory, &rule);
}

static inline bool still_loaded(vp_cursor *cursor, vp_memory_reader *memory, const vp_rule *rule) {
    uint16_t *checked = &cursor->checked[rule->module % VP_CHECKED_MODULES];
    if (rule->permanent || *checked == rule->module)
        return true;
    if (!vp_mappings_check(memory, rule->module))
        return false;
    *checked = rule->module;
    return true;
}

vp_step vp_unwind_step(vp_cursor *cursor, vp_memory_reader *memory, vp_place *place) {
    uintptr_t address = vp_cursor_address(cursor);
    unsigned purpose =
        (cursor->exact ? 0 : VP_FOR_RETURN) | (cursor->known >> VP_FP & 1 ? 0 : VP_FOR_SP);
    vp_cached_rule(*rules)[2] = vp_mappings_of(memory)->rules;
    vp_rule rule;
    if ((!purpose && vp_rule_find(rules, block_key(address), address, purpose, &rule) &&
         still_loaded(cursor, memory, &rule)) ||
        (vp_rule_find(rules, address, address, purpose, &rule) &&
         still_loaded(cursor, memory, &rule))) {
        *place = (vp_place){rule.module, rule.file_address + (uint32_t)(address - rule.start)};
        return follow_rule(cursor, memory, &rule);
    }
    uint32_t module = vp_mappings_find(memory, address);
    /* Without a vDSO, signal handlers may return through an anonymous page, which is passed over.
     */
    if (!module && !cursor->exact && in_signal_return(cursor, memory) &&
        vp_cpu_leave_signal(cursor, memory))
        return vp_unwind_step(cursor, memory, place);
    return module ? step_uncached(cursor, memory, module, purpose, place) : VP_STEP_NO_MODULE;
}

/* Nothing is cached, since other code may take the address at any time. */
vp_step vp_unwind_step_outside_modules(vp_cursor *cursor, vp_memory_reader *memory,
                                       vp_reader tables, uintptr_t bias) {
    uintptr_t address = vp_cursor_address(cursor) + bias;
    vp_fde fde;
    vp_row row;
    vp_span span;
    bool covered = tables.at && vp_fde_read(&tables, tables.at, address, &fde) &&
                   vp_fde_row(&tables, &fde, address, &row, &span);
    if (!covered && !vp_infer_generated_row(memory, cursor, &row))
        return VP_STEP_LOST;
    tables.failed = false;
    tables.memory = memory;
    vp_step step = follow_row(cursor, &tables, covered ? fde.common : 0, &row);
    return step == VP_STEP_ROOT && !covered ? VP_STEP_LOST : step;
}
