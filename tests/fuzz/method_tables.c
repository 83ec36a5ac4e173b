/* A libFuzzer entry point. The input is the data of an extension module. */
#include "input_memory.h"
#include "walk/cpython/methods.h"

enum { METHODS_BASE = 0x100000 };

size_t methods_found;

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    input_memory input = {{copy_input}, METHODS_BASE, data, size};
    vp_loaded_image image = {"", METHODS_BASE};
    uintptr_t end = METHODS_BASE + size;
    vp_loaded_image_add_segment(&image, (vp_segment){METHODS_BASE, end, end, true, true});
    vp_py_methods methods = vp_py_methods_find(&image, &input.source, "module");
    const char *name = vp_py_method_at(&methods, 8).name;
    methods_found += name && strlen(name);
    vp_py_method_spelled(&methods, "m_f", 3);
    vp_py_methods_free(&methods);
    return 0;
}
