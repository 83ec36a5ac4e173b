/* A libFuzzer entry point. The input is memory that begins with the descriptor of GDB's JIT list.
 */
#include "walk/native/elf/gdb_jit.h"

#include "input_memory.h"

enum { GDB_BASE = 0x100000 };

size_t gdb_functions_found, gdb_lines_found;

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static uint8_t copies[VP_CACHED_PAGES][VP_PAGE];
    static vp_gdb_cache cache; /* is stale from one input to the next */
    input_memory input = {{copy_input}, GDB_BASE, data, size};
    vp_memory_reader memory = {.copies = copies, .source = &input.source};
    const vp_jit_hints hints = {{GDB_BASE}};
    for (uintptr_t address = 0x600; address < 0x1800; address += 0xa1) {
        const vp_gdb_function *function = vp_gdb_find(&cache, &memory, &hints, address);
        if (!function)
            continue;
        gdb_functions_found += strlen(cache.name) > 0;
        vp_gdb_read_lines(&cache, &memory, function);
        gdb_lines_found += cache.lines.count && strlen(cache.lines.file);
    }
    return 0;
}
