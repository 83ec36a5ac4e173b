/* Finds where a function that something else has compiled was defined in Python. */
#include "walk/cpython/objects.h"

bool vp_py_find_definition(vp_walker *self, vmprof_walk *walk, const char *module, const char *name,
                           char file[VMPROF_MAX_TEXT], uint32_t *line) {
    vp_py py = vp_py_begin(self, walk);
    if (!vp_py_check(&py))
        return false;
    uintptr_t interpreter = vp_py_word(&py, py.the->runtime, py.at->runtime.main);
    /* numba's dispatcher stands where the function was, and keeps its code. */
    uintptr_t code = vp_py_attribute(&py, vp_py_global(&py, interpreter, module, name), "__code__");
    bool has_code = vp_py_type_of(&py, code) == py.the->code_type;
    uintptr_t path = has_code ? vp_py_word(&py, code, py.at->code.file)
                              : vp_py_global(&py, interpreter, module, "__file__");
    *line = has_code ? (uint32_t)vp_py_int(&py, code, py.at->code.first_line) : 0;
    return vp_py_type_of(&py, path) == py.the->text_type &&
           vp_py_text(&py, path, file, VMPROF_MAX_TEXT);
}
