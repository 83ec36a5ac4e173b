/* A libFuzzer entry point. The input is a perf map, and a jitdump file. */
#include <string.h>

#include "symbols/perf_map.h"

size_t perf_symbols_found;

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    for (int is_dump = 0; size && is_dump < 2; is_dump++) {
        vp_perf_map map = {0};
        /* The file grows between two reads. */
        for (uint64_t used = 0, half = 1; half <= 2; half++) {
            size_t end = size * half / 2;
            if (used < end)
                used += (is_dump ? vp_jitdump_read : vp_perf_map_read)(
                    &map, (vp_perf_input){data + used, end - used, 10 * half, 10 * half + 10});
        }
        vp_perf_symbol symbol;
        for (uint64_t address = 0x1000; address < 0x1500; address += 0x11)
            if (vp_perf_map_find(&map, address, address % 50, address & 1, &symbol) ==
                VP_PERF_FOUND)
                perf_symbols_found += strlen(symbol.name) + strlen(symbol.file) > 0;
        vp_perf_map_free(&map);
    }
    return 0;
}
