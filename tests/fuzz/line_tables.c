/* A libFuzzer entry point. The input is a .debug_line section, and its strings too. */
#include "walk/native/elf/debug_line.h"

size_t line_tables_found;

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static vp_function_lines lines;
    vp_span section = {(uintptr_t)data, (uintptr_t)data + size};
    for (uintptr_t start = 0; start < 0x100; start += 0x41) {
        vp_debug_line_read((vp_line_sections){section, section}, (vp_span){start, start + 0x80},
                           &lines);
        line_tables_found += vp_line_at(lines.rows, lines.count, 0x7f) && strlen(lines.file);
    }
    return 0;
}
