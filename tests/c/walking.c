#include "walking.h"

#include "testing.h"

#include <dlfcn.h>
#include <stdio.h>

#include "base/buffer.h"
#include "symbols/symbols.h"

void walk_from(vp_cursor *cursor, vp_memory_reader *memory, walk *result) {
    result->count = 0;
    do {
        result->pcs[result->count] = cursor->pc;
        result->ending = vp_unwind_step(cursor, memory, &result->places[result->count]);
        result->count += result->ending != VP_STEP_NO_MODULE;
    } while (result->ending == VP_STEP_CALLER && result->count < LONGEST_WALK);
}

const char *walk_names(const walk *result) {
    static vp_symbols *symbols;
    static vp_buffer names;
    if (!symbols)
        symbols = vp_symbols_new();
    names.size = 0;
    for (size_t i = 0; i < result->count; i++) {
        const char *name = vp_symbols_find(symbols, result->places[i]).name;
        vp_buffer_printf(&names, "%s;", name ? name : "?");
    }
    return vp_buffer_text(&names);
}

void *fixture_function(const char *library, const char *name, void **handle) {
    char path[4096];
    snprintf(path, sizeof path, FIXTURE_DIR "/lib%s.so", library);
    *handle = dlopen(strchr(library, '/') ? library : path, RTLD_LAZY);
    assert_non_null(*handle);
    void *function = dlsym(*handle, name);
    assert_non_null(function);
    return function;
}
