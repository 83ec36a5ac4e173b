/* The Python names of a module's built-in functions and methods, such as "zlib.compress". Their
 * definitions are found by their shape in its data, which needs neither the GIL nor any symbol. */
#pragma once

#include "base/buffer.h"
#include "base/map.h"
#include "walk/image.h"

/* Starts zeroed. */
typedef struct {
    vp_map by_function; /* an offset in `text`, with flags */
    vp_buffer text;
} vp_py_methods;

typedef struct {
    const char *name; /* NULL if the function is no method */
    bool has_owner;   /* a type or module was found to list it */
    bool is_shared;   /* other methods have the same function */
} vp_py_method;

/* `source` is NULL for this process. Methods that nothing lists are taken for those of
 * `module_name`. The result is empty if the module cannot be read. */
vp_py_methods vp_py_methods_find(const vp_loaded_image *image, vp_memory_source *source,
                                 const char *module_name);
/* `function` is an address without the module's bias. */
void vp_py_methods_add(vp_py_methods *methods, uintptr_t function, const char *owner,
                       const char *name, bool is_listed);
vp_py_method vp_py_method_at(const vp_py_methods *methods, uintptr_t function);
/* The method whose name Argument Clinic spells so, as "list_sort" for "list.sort"; or NULL. */
const char *vp_py_method_spelled(const vp_py_methods *methods, const char *symbol, size_t length);
void vp_py_methods_free(vp_py_methods *methods);
