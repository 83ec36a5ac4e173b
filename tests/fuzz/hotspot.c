/* A libFuzzer entry point. The input is the memory of a JVM, which begins with the variables that
 * describe its tables. */
#include "walk/native/elf/hotspot.h"

#include "collector/linux/hotspot_layout.h"
#include "input_memory.h"

enum { HOTSPOT_BASE = 0x100000, HOTSPOT_CODE = HOTSPOT_BASE + 0x100 };

size_t hotspot_methods_found;

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static uint8_t copies[VP_CACHED_PAGES][VP_PAGE];
    input_memory input = {{copy_input}, HOTSPOT_BASE, data, size};
    vp_memory_reader memory = {.copies = copies, .source = &input.source};
    vp_hotspot_tables tables = {0};
    vp_hotspot_layout layout = {0};
    vp_memory_read(&memory, HOTSPOT_BASE, &tables, sizeof tables);
    vp_hotspot_layout_read(&layout, &tables, &memory);
    vp_hotspot_blob blob;
    char name[16];
    for (uintptr_t address = HOTSPOT_CODE; address < HOTSPOT_CODE + 0x100; address += 0x21)
        hotspot_methods_found += vp_hotspot_find(&layout, &memory, address, &blob) &&
                                 vp_hotspot_name(&layout, &memory, &blob, name, sizeof name) &&
                                 !strcmp(name, "a.B.run");
    return 0;
}
