/* From a position in the bytecode to a line, by the table that the code object had. */
#include "adapter.h"
#include "cpython/location_table.h"

#if VP_HAS_LOCATION_TABLES

uint32_t vp_python_line(const vmprof_code_info *code, uint32_t position) {
    return vp_line_in_table(code->line_table, code->line_table_size, code->line, position);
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
