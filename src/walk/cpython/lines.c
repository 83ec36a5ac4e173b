/* From a position in the bytecode to a line, by the table that the code object had. */
#include "walk/cpython/cpython.h"

enum { INSTRUCTION_SIZE = 2 };

/* Six bits a byte, low ones first. The lowest bit of the result is the sign. */
static int read_line_step(const uint8_t *next, const uint8_t *end) {
    unsigned value = 0;
    for (unsigned shift = 0; next < end && shift < 30; shift += 6) {
        value |= (*next & 63U) << shift;
        if (!(*next++ & 64))
            break;
    }
    return value & 1 ? -(int)(value >> 1) : (int)(value >> 1);
}

/* From 3.11. Each entry begins with the only byte in it that has the top bit set. An instruction
 * without a line of its own is given that of the one before it. */
static bool add_locations(const uint8_t *next, const uint8_t *end, uint64_t position,
                          int64_t *line) {
    enum { ONE_LINE0 = 10, ONE_LINE2 = 12, NO_COLUMNS = 13, LONG_FORM = 14 };
    for (uint64_t covered = 0; next < end; next++) {
        if (!(*next & 0x80))
            continue;
        int kind = *next >> 3 & 15;
        if (kind == NO_COLUMNS || kind == LONG_FORM)
            *line += read_line_step(next + 1, end);
        else if (kind >= ONE_LINE0 && kind <= ONE_LINE2)
            *line += kind - ONE_LINE0;
        covered += (*next & 7U) + 1;
        if (position < covered)
            return true;
    }
    return false;
}

/* In 3.10, each pair is the length of a range in bytes, and the step in lines that leads to it. */
static bool add_ranges(const uint8_t *next, const uint8_t *end, uint64_t position, int64_t *line) {
    enum { NO_LINE = -128 };
    for (uint64_t covered = 0; end - next >= 2; next += 2) {
        if ((int8_t)next[1] != NO_LINE)
            *line += (int8_t)next[1];
        covered += next[0];
        if (position * INSTRUCTION_SIZE < covered)
            return true;
    }
    return false;
}

/* Before that, the step follows the range, and the last range is left out. */
static bool add_steps(const uint8_t *next, const uint8_t *end, uint64_t position, int64_t *line) {
    for (uint64_t covered = 0; end - next >= 2; next += 2) {
        covered += next[0];
        if (position * INSTRUCTION_SIZE < covered)
            break;
        *line += (int8_t)next[1];
    }
    return true;
}

uint32_t vp_py_line(vp_walker *self, const vmprof_code_info *code, uint32_t position) {
    unsigned minor = ((vp_cpython *)self)->build.minor;
    const uint8_t *table = code->line_table;
    int64_t line = code->line;
    if (!(minor >= 11   ? add_locations
          : minor == 10 ? add_ranges
                        : add_steps)(table, table + code->line_table_size, position, &line))
        return 0;
    return line > 0 ? (uint32_t)line : code->line;
}
