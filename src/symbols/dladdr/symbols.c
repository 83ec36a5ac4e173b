/* Names from the loader. It gives the nearest symbol, which is another function's wherever one was
 * stripped, so a name counts only if the module's table has the function start right there. */
#include "symbols/symbols.h"

#include <dlfcn.h>
#include <stdlib.h>

#include "profile/records.h"
#include "walk/native/records/table.h"

struct vp_symbols {
    char name[VP_MAX_NAME];
    uint8_t pages[VP_CACHED_PAGES][VP_PAGE];
};

vp_symbols *vp_symbols_new(void) {
    return malloc(sizeof(vp_symbols));
}

void vp_symbols_free(vp_symbols *symbols) {
    free(symbols);
}

/* The name is copied with safe reads, since the module may be unloaded at any moment. */
static bool copy_name(vp_symbols *symbols, vp_memory_reader *memory, const char *name) {
    for (size_t i = 0; i < sizeof symbols->name; i++)
        if (!vp_memory_read(memory, (uintptr_t)name + i, &symbols->name[i], 1) || !symbols->name[i])
            return i && !symbols->name[i];
    return false;
}

vp_symbol vp_symbols_find(vp_symbols *symbols, vp_place place) {
    const vp_module_record *record = &vp_module_records[place.module];
    vp_memory_reader memory = {.copies = symbols->pages};
    uintptr_t address = record->image.bias + place.address;
    uintptr_t start =
        atomic_load(&record->live) ? vp_image_function_start(&memory, &record->image, address) : 0;
    if (!start)
        return (vp_symbol){NULL, place.address};
    Dl_info found;
    bool named = dladdr((const void *)address, &found) && (uintptr_t)found.dli_saddr == start &&
                 copy_name(symbols, &memory, found.dli_sname) &&
                 strcmp(symbols->name, "<redacted>") != 0;
    return (vp_symbol){named ? symbols->name : NULL, (uint32_t)(start - record->image.bias)};
}
