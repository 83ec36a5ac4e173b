/* From a position in the bytecode to a line, by the table that the code object had. */
#include "adapter.h"

#if VP_HAS_LOCATION_TABLES

/* Six bits a byte, low ones first; the lowest bit of the result is the sign. */
static int read_signed(const uint8_t *next, const uint8_t *end) {
    unsigned value = 0;
    for (unsigned shift = 0; next < end && shift < 30; shift += 6) {
        value |= (*next & 63U) << shift;
        if (!(*next++ & 64))
            break;
    }
    return value & 1 ? -(int)(value >> 1) : (int)(value >> 1);
}

/* Each entry begins with the only byte in it that has the top bit set. An instruction without a
 * line of its own is given that of the one before it. */
uint32_t vp_python_line(const vmprof_code_info *code, uint32_t position) {
    const uint8_t *next = code->line_table, *end = next + code->line_table_size;
    int64_t line = code->line;
    for (uint32_t covered = 0; next < end; next++) {
        if (!(*next & 0x80))
            continue;
        int kind = *next >> 3 & 15;
        if (kind == PY_CODE_LOCATION_INFO_NO_COLUMNS || kind == PY_CODE_LOCATION_INFO_LONG)
            line += read_signed(next + 1, end);
        else if (kind >= PY_CODE_LOCATION_INFO_ONE_LINE0 && kind <= PY_CODE_LOCATION_INFO_ONE_LINE2)
            line += kind - PY_CODE_LOCATION_INFO_ONE_LINE0;
        covered += (*next & 7U) + 1;
        if (position < covered)
            return line > 0 ? (uint32_t)line : code->line;
    }
    return 0;
}

#else

/* Pairs of a length in bytes and a signed step in lines. */
uint32_t vp_python_line(const vmprof_code_info *code, uint32_t position) {
    enum { NO_LINE = -128 };
    const uint8_t *next = code->line_table, *end = next + code->line_table_size;
    int64_t line = code->line;
    for (uint32_t covered = 0; end - next >= 2; next += 2) {
        if ((int8_t)next[1] != NO_LINE)
            line += (int8_t)next[1];
        covered += next[0];
        if (position * 2 < covered)
            return line > 0 ? (uint32_t)line : code->line;
    }
    return 0;
}

#endif
