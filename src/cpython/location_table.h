/* The table of lines that code objects have from CPython 3.11 on. This needs no Python.h, so that
 * it also serves for reading another process. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* Six bits a byte, low ones first; the lowest bit of the result is the sign. */
static inline int vp_read_line_step(const uint8_t *next, const uint8_t *end) {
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
static inline uint32_t vp_line_in_table(const uint8_t *table, size_t size, uint32_t first_line,
                                        uint32_t position) {
    enum { ONE_LINE0 = 10, ONE_LINE2 = 12, NO_COLUMNS = 13, LONG_FORM = 14 };
    const uint8_t *next = table, *end = next + size;
    int64_t line = first_line;
    for (uint32_t covered = 0; next < end; next++) {
        if (!(*next & 0x80))
            continue;
        int kind = *next >> 3 & 15;
        if (kind == NO_COLUMNS || kind == LONG_FORM)
            line += vp_read_line_step(next + 1, end);
        else if (kind >= ONE_LINE0 && kind <= ONE_LINE2)
            line += kind - ONE_LINE0;
        covered += (*next & 7U) + 1;
        if (position < covered)
            return line > 0 ? (uint32_t)line : first_line;
    }
    return 0;
}
