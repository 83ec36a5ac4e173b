#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/map.h"
#include "recorder/result.h"
#include "recorder/vm/jit.h"
#include "symbols/lines.h"
#include "symbols/names.h"
#include "symbols/symbols.h"

typedef struct {
    vp_symbols *symbols;
    vp_map lines; /* by module: its vp_lines, or NO_LINES */
} resolver;

enum { NO_LINES = 1 };

/* A call takes this cached resolver and puts it back. One that finds it taken makes its own, so
 * none ever waits. */
static _Atomic(resolver *) spare;

static void free_resolver(resolver *self) {
    if (!self)
        return;
    for (size_t i = 0; i < self->lines.capacity; i++)
        if (self->lines.entries[i].value > NO_LINES)
            vp_lines_close((vp_lines *)(uintptr_t)self->lines.entries[i].value);
    vp_map_free(&self->lines);
    vp_symbols_free(self->symbols);
    free(self);
}

static vp_lines *lines_of(resolver *self, uint32_t module) {
    uint64_t known = vp_map_get(&self->lines, module);
    if (known)
        return known == NO_LINES ? NULL : (vp_lines *)(uintptr_t)known;
    const vp_loaded_module *file = vp_modules_get(module);
    vp_lines *lines = vp_lines_open(&(vp_module){file->path, file->build_id}, true);
    if (vp_map_put(&self->lines, module, lines ? (uintptr_t)lines : NO_LINES))
        return lines;
    vp_lines_close(lines);
    return NULL;
}

static void describe(resolver *self, vp_place place, vmprof_native_info *info) {
    const char *symbol = vp_symbols_find(self->symbols, place).name;
    vp_buffer name = {0};
    if (symbol && !vp_demangle_in_process(symbol, &name))
        vp_buffer_add_text(&name, symbol);
    snprintf(info->name, sizeof info->name, "%s", vp_buffer_text(&name));
    vp_buffer_free(&name);

    vp_lines *lines = lines_of(self, place.module);
    vp_source_frame frames[VP_MAX_INLINED];
    bool found = lines && vp_lines_find(lines, place.address, frames);
    snprintf(info->file, sizeof info->file, "%s", found ? frames[0].file : "");
    info->line = found ? frames[0].line : 0;
    info->module = vp_modules_get(place.module)->path;
}

vmprof_result vmprof_resolve_address(const void *address, vmprof_native_info *info) {
    vp_place place;
    if (!info)
        return vp_refuse(VMPROF_INVALID, "there is nowhere to put the result");
    if (vp_jit_resolve((uintptr_t)address, info))
        return VMPROF_OK;
    vp_modules_refresh();
    if (!vp_modules_find((uintptr_t)address, &place))
        return vp_refuse(VMPROF_INVALID, "%p is not in JIT code, or in the code of any loaded file",
                         address);
    resolver *self = atomic_exchange(&spare, NULL);
    if (!self)
        self = calloc(1, sizeof *self);
    if (self && !self->symbols)
        self->symbols = vp_symbols_new();
    if (!self || !self->symbols) {
        free(self);
        return vp_refuse(VMPROF_NO_MEMORY, "out of memory");
    }
    describe(self, place, info);
    free_resolver(atomic_exchange(&spare, self));
    return VMPROF_OK;
}
