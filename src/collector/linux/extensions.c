#include "collector/linux/extensions.h"

#include <stdio.h>

#include "base/text.h"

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

void vp_extension_read_data(vp_extension *self, const vp_loaded_image *image,
                            vp_memory_source *source) {
    self->in_data = vp_py_methods_find(image, source, self->name);
    self->has_read_data = true;
}

void vp_extension_search_heap(vp_extension *self, const vp_mapping *mapping, vp_walker *python,
                              vmprof_walk *walk, uint32_t function) {
    enum { MOST_SEARCHES = 8 };
    if (self->heap_searches == MOST_SEARCHES ||
        vp_py_method_at(&self->in_data, function).has_owner ||
        vp_py_method_at(&self->on_heap, function).name)
        return;
    vp_py_extension loaded = {mapping->name,  self->name,   mapping->bias,
                              mapping->start, mapping->end, self->searched_size};
    self->heap_searches += vp_py_find_live_methods(python, walk, &loaded, &self->on_heap);
    self->searched_size = loaded.searched_size;
}

const char *vp_extension_name(const vp_extension *self, uint32_t function, const char *symbol) {
    /* The symbols of Cython and mypyc tell a reader more: the class, and what wraps what. */
    if (!self->name[0] || (symbol && (strstr(symbol, "__pyx_") || vp_starts_with(symbol, "CPy"))))
        return symbol;
    vp_py_method method = vp_py_method_at(&self->in_data, function),
                 live = vp_py_method_at(&self->on_heap, function);
    method = method.has_owner || !live.name ? method : live;
    /* A part that the compiler has moved out of a function has its symbol, but not its address. */
    if (!method.name && symbol && vp_starts_with(symbol, self->name))
        method.name = vp_py_method_spelled(&self->in_data, symbol, strlen(symbol));
    return method.name && !method.is_shared ? method.name : symbol;
}
