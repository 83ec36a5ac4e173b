#include "collector/linux/extensions.h"

#include <stdio.h>

#include "base/text.h"
#include "platform/system.h"

void vp_extension_recognise(vp_extension *self, const vp_loaded_image *image,
                            vp_memory_reader *memory) {
    static const char *const ENTRY_POINTS[] = {"PyInit_", "PyModExport_"};
    const char *file = vp_base_name(image->path);
    int length = (int)strcspn(file, ".");
    char symbol[2 * sizeof self->name];
    for (size_t i = 0; i < VP_COUNT(ENTRY_POINTS); i++) {
        snprintf(symbol, sizeof symbol, "%s%.*s", ENTRY_POINTS[i], length, file);
        if (vp_loaded_image_symbol(image, memory, symbol))
            snprintf(self->name, sizeof self->name, "%.*s", length, file);
    }
}

/* A module that was first met while it was being imported may not have had its types ready. */
bool vp_extension_needs_scan(const vp_extension *self, uint32_t function) {
    enum { MOST_SCANS = 3 };
    if (!self->name[0] || !self->scans)
        return self->name[0];
    vp_py_method method = vp_py_method_at(&self->methods, function);
    return self->scans < MOST_SCANS &&
           (!self->methods.by_function.count || (method.name && !method.has_owner)) &&
           vp_monotonic_ns() - self->scanned_ns > 100 * VP_MILLISECOND;
}

void vp_extension_scan(vp_extension *self, const vp_loaded_image *image, vp_memory_source *source) {
    vp_py_methods found = vp_py_methods_find(image, source, self->name);
    if (found.by_function.count) {
        vp_py_methods_free(&self->methods);
        self->methods = found;
    } else {
        vp_py_methods_free(&found);
    }
    self->scans++;
    self->scanned_ns = vp_monotonic_ns();
}

const char *vp_extension_name(const vp_extension *self, uint32_t function, const char *symbol) {
    vp_py_method method = vp_py_method_at(&self->methods, function);
    /* A part that the compiler has moved out of a function has its symbol, but not its address. */
    if (!method.name && symbol && self->name[0] && vp_starts_with(symbol, self->name))
        method.name = vp_py_method_spelled(&self->methods, symbol, strlen(symbol));
    /* The symbols of Cython and mypyc tell a reader more: the class, and what wraps what. */
    bool prefers_symbol =
        symbol && (method.is_shared || strstr(symbol, "__pyx_") || vp_starts_with(symbol, "CPy"));
    return method.name && !prefers_symbol ? method.name : symbol;
}
