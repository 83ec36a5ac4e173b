/* A libFuzzer entry point. The input is memory that begins with the descriptor of GDB's JIT list.
 */
#include "walk/native/elf/gdb_jit.h"

#include "input_memory.h"

enum { GDB_BASE = 0x100000 };

size_t gdb_functions_found;

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static uint8_t copies[VP_CACHED_PAGES][VP_PAGE];
    static vp_gdb_cache cache; /* is stale from one input to the next */
    input_memory input = {{copy_input}, GDB_BASE, data, size};
    vp_memory_reader memory = {.copies = copies, .source = &input.source};
    const vp_jit_hints hints = {{GDB_BASE}};
    for (uintptr_t address = 0x1000; address < 0x1800; address += 0xa1)
        gdb_functions_found += vp_gdb_find(&cache, &memory, &hints, address) && strlen(cache.name);
    return 0;
}
