/* Tells the functions of the interpreter that a user calls by name from its plumbing. */
#include "base/text.h"
#include "profile/records.h"
#include "walk/cpython/cpython.h"

/* A method's definition points to a wrapper, which may jump to this and leave no frame. */
static bool is_method_body(const char *symbol) {
    return vp_ends_with(symbol, "_impl") && !strstr(symbol, "__") &&
           !vp_starts_with(symbol, "_Py") && !vp_starts_with(symbol, "vget") &&
           !strstr(symbol, "_new_");
}

/* Until 3.9, the collector's main function has a name that could be anyone's. */
static bool collects_garbage(const vp_cpython *python, const char *symbol) {
    return vp_starts_with(symbol, "gc_collect_") || vp_starts_with(symbol, "_PyGC_Collect") ||
           (python->build.minor < 10 &&
            (!strcmp(symbol, "collect") || vp_starts_with(symbol, "collect.") ||
             vp_starts_with(symbol, "collect_with_callback")));
}

const char *vp_py_native_name(vp_walker *self, vmprof_walk *walk, uintptr_t function,
                              const char *symbol) {
    vp_cpython *python = (vp_cpython *)self;
    /* The walker gets the result only once it is whole, since the program may fork meanwhile. */
    if (!python->methods_found)
        python->methods = vp_py_methods_find(&python->image, ((vp_walk *)walk)->setup.source, "");
    python->methods_found = true;
    if (symbol && collects_garbage(python, symbol))
        return VP_GARBAGE_MARKER;
    vp_py_method method = vp_py_method_at(&python->methods, function - python->image.bias);
    if (method.name)
        return method.name;
    if (!symbol || !is_method_body(symbol))
        return NULL;
    const char *name =
        vp_py_method_spelled(&python->methods, symbol, strlen(symbol) - strlen("_impl"));
    return name ? name : symbol;
}
