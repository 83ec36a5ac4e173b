/* A libFuzzer entry point. The input is a perf map, and a jitdump file. */
#include <string.h>

#include "input_memory.h"
#include "symbols/perf_map.h"
#include "walk/native/elf/eh_frame.h"
#include "walk/native/elf/jit_tables.h"

size_t perf_symbols_found, perf_tables_found;

/* Takes a table on to where a walk would use it, in a process whose code is all zeros. */
static bool share_table(vp_jit_table *table, uintptr_t address) {
    static vp_jit_tables tables;
    static uint8_t copies[VP_CACHED_PAGES][VP_PAGE];
    static const uint8_t code[VP_PAGE];
    input_memory input = {{copy_input}, 0x1000, code, sizeof code};
    vp_jit_tables_put(&tables, table);
    if (!vp_jit_tables_find(&tables, &(vp_memory_reader){.copies = copies, .source = &input.source},
                            address, table))
        return false;
    vp_span copy = {(uintptr_t)table->eh_frame, (uintptr_t)table->eh_frame + table->size};
    vp_fde_search(&(vp_reader){.low = copy.start, .high = copy.end}, copy, address);
    return true;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    for (int is_dump = 0; size && is_dump < 2; is_dump++) {
        vp_perf_map map = {0};
        /* The file grows between two reads. */
        for (uint64_t used = 0, half = 1; half <= 2; half++) {
            size_t end = size * half / 2;
            if (used < end)
                used += (is_dump ? vp_jitdump_read : vp_perf_map_read)(
                    &map,
                    (vp_perf_input){data + used, end - used, 10 * half, 10 * half + 10, used});
        }
        vp_perf_symbol symbol;
        for (uint64_t address = 0x1000; address < 0x1500; address += 0x11) {
            vp_perf_moment moment = {address % 50, address % 80, address & 1};
            if (vp_perf_map_find(&map, address, moment, &symbol) != VP_PERF_FOUND)
                continue;
            perf_symbols_found += strlen(symbol.name) + strlen(symbol.file) > 0;
            vp_jit_table table;
            perf_tables_found +=
                vp_perf_map_table(&map, symbol.block, &table) && share_table(&table, address);
        }
        vp_perf_map_free(&map);
    }
    return 0;
}
