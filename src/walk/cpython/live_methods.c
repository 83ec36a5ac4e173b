/* pybind11, nanobind and PyO3 define methods on the heap. Those are found through the module's
 * dict. */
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
    /* By entry point: the record that has it, or SEVERAL. A first pass fills it. */
    vp_map records;
    bool is_counting;
} search;

enum { SEVERAL = 1 };

/* Its name in sys.modules is the end of its path, such as "package.module". */
static uintptr_t find_module(const vp_py *py, const char *path) {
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
    return found;
}

static uintptr_t dict_of(const vp_py *py, uintptr_t module) {
    return vp_py_word(py, module,
                      vp_py_int(py, vp_py_type_of(py, module), py->at->type.dict_offset));
}

static bool read_chars(const vp_py *py, uintptr_t chars, char text[LONGEST_NAME]) {
    for (size_t i = 0; chars && i < LONGEST_NAME && vp_py_read(py, chars + i, text + i, 1); i++)
        if (!text[i])
            return i > 0;
    return false;
}

static bool is_own_code(const search *self, uintptr_t address) {
    return address >= self->extension->start && address < self->extension->end;
}

static void add(search *self, uintptr_t function, const char *owner, const char *name) {
    if (!self->is_counting && is_own_code(self, function))
        vp_py_methods_add(self->methods, function - self->extension->bias, owner, name, true);
}

/* What pybind11 or nanobind keeps for each function. The word at `target` is a plain function's
 * address, and `entry` is the template that calls it. */
typedef struct {
    uintptr_t address;
    int entry, target;
    const char *glue; /* how the symbol of that template begins */
} bound_record;

/* Plain functions of one signature share their entry point. A lambda has its own, and leaves its
 * target unset. */
static void add_bound(search *self, bound_record record, const char *owner, const char *name) {
    uintptr_t entry = vp_py_word(self->py, record.address, record.entry * WORD);
    uint64_t known = vp_map_get(&self->records, entry);
    if (self->is_counting)
        vp_map_put(&self->records, entry,
                   known && known != record.address ? SEVERAL : record.address);
    if (known == SEVERAL) {
        add(self, entry, "", record.glue);
        entry = vp_py_word(self->py, record.address, record.target * WORD);
    }
    add(self, entry, owner, name);
}

/* A function of nanobind's has a record as an item for each of its overloads. */
static void add_if_nanobind(search *self, uintptr_t object, uintptr_t key, const char *owner) {
    enum { MOST_OVERLOADS = 64, CALL_SLOT = 1 };
    const vp_py *py = self->py;
    uintptr_t type = vp_py_type_of(py, object);
    uintptr_t type_name = vp_py_word(py, type, py->at->type.name);
    char name[LONGEST_NAME];
    if (!(vp_py_chars_are(py, type_name, "nanobind.nb_func") ||
          vp_py_chars_are(py, type_name, "nanobind.nb_method")) ||
        !vp_py_text(py, key, name, sizeof name))
        return;
    add(self, vp_py_slot(py, object, CALL_SLOT), "", "nanobind::detail::nb_func_vectorcall");
    /* In a type, the size of an object and that of an item follow the name. */
    uintptr_t first = object + vp_py_word(py, type, py->at->type.name + WORD);
    size_t size = vp_py_word(py, type, py->at->type.name + 2 * WORD);
    for (size_t i = 0; i < vp_py_length(py, object) && i < MOST_OVERLOADS; i++)
        add_bound(self, (bound_record){first + i * size, 4, 0, "nanobind::detail::func_create<>"},
                  owner, name);
}

static void add_if_method(search *self, uintptr_t object, uintptr_t key, const char *owner) {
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
    uintptr_t chars = vp_py_word(py, definition, 0), function = vp_py_word(py, definition, WORD);
    if (!definition)
        add_if_nanobind(self, object, key, owner);
    if (!definition || !read_chars(py, chars, name))
        return;
    /* A function of pybind11's is bound to its record, which begins with its name. */
    uintptr_t record = type == py->the->builtin_type
                           ? vp_py_slot(py, vp_py_word(py, object, py->at->builtin.self), 0)
                           : 0;
    if (vp_py_word(py, record, 0) != chars) {
        add(self, function, owner, name);
        return;
    }
    add(self, function, "", "pybind11::cpp_function::dispatcher");
    add_bound(self, (bound_record){record, 6, 7, "pybind11::cpp_function::initialize"}, owner,
              name);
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
        add_if_method(self, vp_entry_value(py, entries, i), vp_entry_key(py, entries, i),
                      dot ? dot + 1 : name);
}

/* A module may also hold others that are no part of it, or itself under another name. */
static bool is_inner_module(const vp_py *py, uintptr_t module, const char *key) {
    char name[VP_MAX_NAME];
    const char *dot = vp_py_text(py, vp_py_attribute(py, module, "__name__"), name, sizeof name)
                          ? strrchr(name, '.')
                          : NULL;
    return dot && !strcmp(dot + 1, key);
}

/* A function keeps the first name that is found for it, so inner modules come last. */
static void search_module(search *self, uintptr_t module, const char *name, bool is_inner) {
    const vp_py *py = self->py;
    vp_dict_entries entries = entries_of(self, dict_of(py, module));
    for (size_t i = 0; i < entries.count; i++) {
        uintptr_t value = vp_entry_value(py, entries, i);
        if (is_class(py, value))
            search_class(self, value);
        else
            add_if_method(self, value, vp_entry_key(py, entries, i), name);
    }
    char inner[LONGEST_NAME];
    for (size_t i = 0; !is_inner && i < entries.count; i++) {
        uintptr_t value = vp_entry_value(py, entries, i);
        if (vp_py_type_of(py, value) == vp_py_type_of(py, module) &&
            vp_py_text(py, vp_entry_key(py, entries, i), inner, sizeof inner) &&
            is_inner_module(py, value, inner))
            search_module(self, value, inner, true);
    }
}

bool vp_py_find_live_methods(vp_walker *python, vmprof_walk *walk, vp_py_extension *extension,
                             vp_py_methods *methods) {
    vp_py py = vp_py_begin(python, walk);
    uintptr_t module = vp_py_check(&py) ? find_module(&py, extension->path) : 0;
    size_t size = vp_py_word(&py, dict_of(&py, module), py.at->dict.used);
    if (size <= extension->searched_size)
        return false;
    extension->searched_size = size;
    search self = {&py, extension, methods, .is_counting = true};
    search_module(&self, module, extension->name, false);
    self.is_counting = false;
    self.objects = 0;
    search_module(&self, module, extension->name, false);
    vp_map_free(&self.records);
    return true;
}
