/* pybind11 and PyO3 define methods on the heap. Those are found through the module's own dict. */
#include "walk/cpython/live_methods.h"

#include <stdio.h>

#include "base/text.h"
#include "walk/cpython/objects.h"

enum { WORD = sizeof(uintptr_t), LONGEST_NAME = 128, MOST_OBJECTS = 1 << 15 };

typedef struct {
    const vp_py *py;
    vp_py_extension *extension;
    vp_py_methods *methods;
    size_t objects;
} search;

/* Its name in sys.modules is the end of its path, such as "package.module". */
static uintptr_t find_dict(const vp_py *py, const char *path) {
    char dotted[VP_MAX_NAME];
    const char *file = vp_base_name(path);
    snprintf(dotted, sizeof dotted, "%.*s", (int)(file - path) + (int)strcspn(file, "."), path);
    uintptr_t interpreter = vp_py_word(py, py->the->runtime, py->at->runtime.main);
    uintptr_t modules = vp_py_word(py, interpreter, py->at->interpreter.modules);
    char location[VMPROF_MAX_TEXT];
    uintptr_t found = 0;
    for (char *slash; (slash = strrchr(dotted, '/')); *slash = '.') {
        uintptr_t module = vp_py_item(py, modules, slash + 1);
        /* Failing the module itself, a package of its name may have taken its place, as cv2 does.
         */
        if (!found ||
            (vp_py_text(py, vp_py_attribute(py, module, "__file__"), location, sizeof location) &&
             !strcmp(vp_base_name(location), file)))
            found = module;
    }
    return vp_py_word(py, found, vp_py_int(py, vp_py_type_of(py, found), py->at->type.dict_offset));
}

static bool read_chars(const vp_py *py, uintptr_t chars, char text[LONGEST_NAME]) {
    for (size_t i = 0; chars && i < LONGEST_NAME && vp_py_read(py, chars + i, text + i, 1); i++)
        if (!text[i])
            return i > 0;
    return false;
}

/* All of pybind11's functions have one entry point. Each is bound to a record, which begins with
 * its name and has its own entry point as its seventh word. */
static uintptr_t entry_point_of(const vp_py *py, uintptr_t object, uintptr_t definition) {
    uintptr_t record = vp_py_type_of(py, object) == py->the->builtin_type
                           ? vp_py_slot(py, vp_py_word(py, object, py->at->builtin.self), 0)
                           : 0;
    bool has_record = vp_py_word(py, record, 0) == vp_py_word(py, definition, 0);
    return has_record ? vp_py_word(py, record, 6 * WORD) : vp_py_word(py, definition, WORD);
}

static void add_if_method(search *self, uintptr_t object, const char *owner) {
    const vp_py *py = self->py;
    /* A static method and an instance method each begin with their function. */
    if (vp_py_type_of(py, vp_py_slot(py, object, 0)) == py->the->builtin_type)
        object = vp_py_slot(py, object, 0);
    uintptr_t type = vp_py_type_of(py, object);
    uintptr_t definition =
        type == py->the->builtin_type      ? vp_py_word(py, object, py->at->builtin.definition)
        : type == py->the->descriptor_type ? vp_py_word(py, object, py->at->descriptor.definition)
                                           : 0;
    char name[LONGEST_NAME];
    uintptr_t function = definition ? entry_point_of(py, object, definition) : 0;
    if (function >= self->extension->start && function < self->extension->end &&
        read_chars(py, vp_py_word(py, definition, 0), name))
        vp_py_methods_add(self->methods, function - self->extension->bias, owner, name, true);
}

static bool is_class(const vp_py *py, uintptr_t object) {
    return object && vp_py_is_instance(py, object, py->the->type_type);
}

static vp_dict_entries entries_of(search *self, uintptr_t dict) {
    const vp_py *py = self->py;
    vp_dict_entries entries = vp_py_type_of(py, dict) == py->the->dict_type
                                  ? vp_entries_of(py, vp_py_word(py, dict, py->at->dict.keys))
                                  : (vp_dict_entries){0};
    entries.count = VP_MIN(entries.count, MOST_OBJECTS - self->objects);
    self->objects += entries.count;
    return entries;
}

static void search_class(search *self, uintptr_t type) {
    const vp_py *py = self->py;
    char name[LONGEST_NAME];
    if (!read_chars(py, vp_py_word(py, type, py->at->type.name), name))
        return;
    const char *dot = strrchr(name, '.');
    vp_dict_entries entries = entries_of(self, vp_py_word(py, type, py->at->type.dict));
    for (size_t i = 0; i < entries.count; i++)
        add_if_method(self, vp_entry_value(py, entries, i), dot ? dot + 1 : name);
}

bool vp_py_find_live_methods(vp_walker *python, vmprof_walk *walk, vp_py_extension *extension,
                             vp_py_methods *methods) {
    vp_py py = vp_py_begin(python, walk);
    uintptr_t dict = vp_py_check(&py) ? find_dict(&py, extension->path) : 0;
    size_t size = vp_py_word(&py, dict, py.at->dict.used);
    if (size <= extension->searched_size)
        return false;
    extension->searched_size = size;
    search self = {&py, extension, methods};
    vp_dict_entries entries = entries_of(&self, dict);
    for (size_t i = 0; i < entries.count; i++) {
        uintptr_t value = vp_entry_value(&py, entries, i);
        if (is_class(&py, value))
            search_class(&self, value);
        else
            add_if_method(&self, value, extension->name);
    }
    return true;
}
