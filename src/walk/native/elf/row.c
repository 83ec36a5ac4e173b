/* Runs in the signal handler. */
/* Runs an entry's program up to one address (DWARF 5, section 6.4.2). */
#include "base/compiler.h"
#include "walk/native/elf/eh_frame.h"

enum {
    NOP,
    SET_LOC,
    ADVANCE_LOC1,
    ADVANCE_LOC2,
    ADVANCE_LOC4,
    OFFSET_EXTENDED,
    RESTORE_EXTENDED,
    UNDEFINED,
    SAME_VALUE,
    REGISTER,
    REMEMBER_STATE,
    RESTORE_STATE,
    DEF_CFA,
    DEF_CFA_REGISTER,
    DEF_CFA_OFFSET,
    DEF_CFA_EXPRESSION,
    EXPRESSION,
    OFFSET_EXTENDED_SF,
    DEF_CFA_SF,
    DEF_CFA_OFFSET_SF,
    VAL_OFFSET,
    VAL_OFFSET_SF,
    VAL_EXPRESSION,
    NEGATE_RA_STATE_WITH_PC = 0x2c,
    NEGATE_RA_STATE,
    GNU_ARGS_SIZE,
    /* These hold an operand in their low six bits. */
    ADVANCE_LOC = 0x40,
    OFFSET = 0x80,
    RESTORE = 0xc0,
};

typedef struct {
    vp_reader *reader;
    const vp_fde *fde;
    vp_row *row;
    vp_row initial, remembered[3]; /* compilers nest one deep */
    size_t depth;
} machine;

static uint32_t read_unsigned(machine *m) {
    uint8_t byte = vp_reader_byte(m->reader);
    if (byte < 0x80)
        return byte;
    m->reader->at--;
    return (uint32_t)vp_reader_number(m->reader, VP_ULEB);
}

static uint32_t read_scaled(machine *m, bool is_signed) {
    return m->fde->data_scale *
           (is_signed ? (uint32_t)vp_reader_number(m->reader, VP_SLEB) : read_unsigned(m));
}

static uint32_t skip_expression(machine *m) {
    uintptr_t start = m->reader->at;
    uint32_t length = read_unsigned(m);
    m->reader->at += length;
    return (uint32_t)(start - m->fde->common);
}

/* VP_COLUMNS for a register that no walk needs. */
static size_t column_of(const machine *m, uint32_t number) {
    if (number == m->fde->return_register)
        return VP_RA_COLUMN;
    for (size_t column = 0; column < VP_RA_COLUMN; column++)
        if (vp_tracked[column] == number)
            return column;
    return number == VP_SP ? VP_SP_COLUMN : VP_COLUMNS;
}

static void set(machine *m, uint32_t number, vp_recovery recovery, uint32_t operand) {
    size_t column = column_of(m, number);
    if (column < VP_COLUMNS) {
        m->row->recoveries[column] = (uint8_t)recovery;
        m->row->operands[column] = (int32_t)operand;
    }
}

static void restore(machine *m, uint32_t number) {
    size_t column = column_of(m, number);
    if (column < VP_COLUMNS)
        set(m, number, m->initial.recoveries[column], m->initial.operands[column]);
}

static bool change_register(machine *m, uint8_t code) {
    uint32_t number = read_unsigned(m);
    if (code == OFFSET_EXTENDED || code == OFFSET_EXTENDED_SF)
        set(m, number, VP_AT_OFFSET, read_scaled(m, code == OFFSET_EXTENDED_SF));
    else if (code == VAL_OFFSET || code == VAL_OFFSET_SF)
        set(m, number, VP_IS_OFFSET, read_scaled(m, code == VAL_OFFSET_SF));
    else if (code == EXPRESSION || code == VAL_EXPRESSION)
        set(m, number, code == EXPRESSION ? VP_AT_EXPRESSION : VP_IS_EXPRESSION,
            skip_expression(m));
    else if (code == UNDEFINED || code == SAME_VALUE)
        set(m, number, code == UNDEFINED ? VP_UNDEFINED : VP_SAME, 0);
    else if (code == REGISTER)
        set(m, number, VP_IN_REGISTER, read_unsigned(m));
    else if (code == RESTORE_EXTENDED)
        restore(m, number);
    else
        return code == GNU_ARGS_SIZE;
    return true;
}

static bool change_row(machine *m, uint8_t code) {
    vp_row *row = m->row;
    switch (code >= OFFSET ? code & RESTORE : code) {
    case OFFSET:
        row->first_saved |= (uint8_t)(1ULL << (code - OFFSET));
        set(m, code - OFFSET, VP_AT_OFFSET, read_scaled(m, false));
        return true;
    case RESTORE:
        restore(m, code - RESTORE);
        return true;
    case DEF_CFA:
    case DEF_CFA_SF:
    case DEF_CFA_REGISTER: {
        uint32_t number = read_unsigned(m);
        row->cfa_register = (uint8_t)VP_MIN(number, VP_CPU_REGISTERS);
        if (code != DEF_CFA_REGISTER)
            row->cfa_offset = (int32_t)(code == DEF_CFA ? read_unsigned(m) : read_scaled(m, true));
        return true;
    }
    case DEF_CFA_OFFSET:
        row->cfa_offset = (int32_t)read_unsigned(m);
        return true;
    case DEF_CFA_OFFSET_SF:
        row->cfa_offset = (int32_t)read_scaled(m, true);
        return true;
    case DEF_CFA_EXPRESSION:
        row->cfa_register = VP_CFA_EXPRESSION;
        row->cfa_expression = (int32_t)skip_expression(m);
        return true;
    case REMEMBER_STATE:
        if (m->depth == VP_COUNT(m->remembered))
            return false;
        m->remembered[m->depth++] = *row;
        return true;
    case RESTORE_STATE:
        if (!m->depth)
            return false;
        *row = m->remembered[--m->depth];
        return true;
    case NOP:
    case NEGATE_RA_STATE: /* every return address is stripped, signed or not */
    case NEGATE_RA_STATE_WITH_PC:
        return true;
    default:
        return change_register(m, code);
    }
}

static bool run(machine *m, uintptr_t start, uintptr_t end, uintptr_t address, vp_span *span) {
    vp_reader *reader = m->reader;
    for (reader->at = start; reader->at < end && !reader->failed;) {
        uint8_t code = vp_reader_byte(reader);
        uint64_t advance;
        if ((code & RESTORE) == ADVANCE_LOC)
            advance = code - ADVANCE_LOC;
        else if (code == ADVANCE_LOC1)
            advance = vp_reader_byte(reader);
        else if (code == ADVANCE_LOC2 || code == ADVANCE_LOC4)
            advance = vp_reader_number(reader, code == ADVANCE_LOC2 ? VP_U16 : VP_U32);
        else if (change_row(m, code))
            continue;
        else
            return false;
        advance *= m->fde->code_scale;
        if (advance > address - span->start) {
            span->end = span->start + VP_MIN(advance, span->end - span->start);
            break;
        }
        span->start += advance;
    }
    return !reader->failed;
}

bool vp_fde_row(vp_reader *reader, const vp_fde *fde, uintptr_t address, vp_row *row,
                vp_span *span) {
    machine m;
    m.reader = reader;
    m.fde = fde;
    m.row = row;
    m.depth = 0;
    *row = (vp_row){.cfa_register = VP_CPU_REGISTERS};
    if (fde->return_register != VP_RA)
        set(&m, fde->return_register, VP_IN_REGISTER, fde->return_register);
    m.initial = *row;
    *span = (vp_span){fde->start, fde->end};
    if (!run(&m, fde->common, fde->common_end, address, span))
        return false;
    m.initial = *row;
    return run(&m, fde->program, fde->program_end, address, span);
}
