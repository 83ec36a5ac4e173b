/* Tells the functions of the interpreter that a user calls by name from its plumbing.
 *
 * The former are those that a method definition points to. The definitions are found by their
 * shape in the interpreter's data, which needs neither the GIL nor a symbol table. */
#include <ctype.h>

#include "base/text.h"
#include "profile/records.h"
#include "walk/cpython/cpython.h"

/* A PyMethodDef, which is part of the stable ABI. */
typedef struct {
    uintptr_t name, function;
    int flags;
    uintptr_t documentation;
} method_definition;

static bool is_calling_convention(int flags) {
    enum { VARARGS = 1, KEYWORDS = 2, NO_ARGUMENTS = 4, ONE_OBJECT = 8, FASTCALL = 0x80 };
    enum { BINDINGS = 0x70, DEFINING_CLASS = 0x200 };
    flags &= ~BINDINGS;
    return flags == NO_ARGUMENTS || flags == ONE_OBJECT || (flags & ~KEYWORDS) == VARARGS ||
           (flags & ~KEYWORDS) == FASTCALL || flags == (DEFINING_CLASS | FASTCALL | KEYWORDS);
}

/* A module's data, of which each segment is copied in one read when it is first needed. */
typedef struct {
    const vp_loaded_image *image;
    vp_memory_source *source;
    char *copies[VP_MAX_SEGMENTS];
    bool failed;
} module_copy;

/* An interpreter's segments have a few megabytes. More than this is mostly a host's own. */
static size_t copied_size(const vp_segment *segment) {
    enum { MAX_SIZE = 64 << 20 };
    return VP_MIN(segment->zeros - segment->low, (size_t)MAX_SIZE);
}

/* A sandbox may forbid us to copy from this process through the kernel. */
static bool copy_own_memory(void *into, uintptr_t address, size_t size) {
    return vp_memory_copy(into, address, size) ||
           vp_memory_read(&(vp_memory_reader){0}, address, into, size);
}

/* The copy ends with a NUL. NULL if it cannot be made. */
static const char *copy_of(module_copy *module, const vp_segment *segment) {
    char **copy = &module->copies[segment - module->image->segments];
    size_t size = copied_size(segment);
    if (!*copy && !module->failed) {
        *copy = calloc(size + 1, 1);
        module->failed = !*copy || !(module->source ? module->source->copy(module->source, *copy,
                                                                           segment->low, size)
                                                    : copy_own_memory(*copy, segment->low, size));
    }
    return module->failed ? NULL : *copy;
}

/* Special methods are left out, since a user reaches them through operators. */
static const char *plain_name_at(module_copy *module, uintptr_t address) {
    enum { MAX_LENGTH = 128 };
    const vp_segment *segment = vp_loaded_image_segment(module->image, address);
    const char *copy =
        segment && address - segment->low < copied_size(segment) ? copy_of(module, segment) : NULL;
    if (!copy)
        return NULL;
    const char *name = copy + (address - segment->low);
    size_t length = 0;
    while (length < MAX_LENGTH && (isalnum((unsigned char)name[length]) || name[length] == '_'))
        length++;
    return length && !name[length] && !vp_starts_with(name, "__") ? name : NULL;
}

static void find_methods_in(module_copy *module, const vp_segment *data, vp_map *names,
                            vp_buffer *text) {
    enum { MAX_TEXT = 1 << 20 }; /* twenty times the names of all the standard modules */
    const char *copy = copy_of(module, data);
    method_definition method;
    for (size_t at = (0 - data->low) % sizeof(uintptr_t);
         copy && at + sizeof method <= copied_size(data) && text->size < MAX_TEXT;
         at += sizeof(uintptr_t)) {
        memcpy(&method, copy + at, sizeof method);
        if (!is_calling_convention(method.flags))
            continue;
        const vp_segment *code = vp_loaded_image_segment(module->image, method.function);
        bool has_shape =
            code && code->executable &&
            (!method.documentation || vp_loaded_image_segment(module->image, method.documentation));
        const char *name = has_shape ? plain_name_at(module, method.name) : NULL;
        if (name) {
            module->failed |= !vp_map_put(names, method.function, text->size + 1);
            vp_buffer_add(text, name, strlen(name) + 1);
        }
    }
}

/* The walker gets the result only once it is whole, since the program may fork meanwhile. */
static void find_methods(vp_cpython *python, vp_memory_source *source) {
    module_copy module = {&python->image, source};
    vp_map names = {0};
    vp_buffer text = {0};
    for (size_t i = 0; i < python->image.segment_count; i++)
        if (python->image.segments[i].writable)
            find_methods_in(&module, &python->image.segments[i], &names, &text);
    for (size_t i = 0; i < VP_COUNT(module.copies); i++)
        free(module.copies[i]);
    if (module.failed || text.failed) {
        vp_map_free(&names);
        vp_buffer_free(&text);
    }
    python->method_text = text;
    python->method_names = names;
    python->methods_found = true;
}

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
    if (!python->methods_found)
        find_methods(python, ((vp_walk *)walk)->setup.source);
    if (symbol && collects_garbage(python, symbol))
        return VP_GARBAGE_MARKER;
    uint64_t place = vp_map_get(&python->method_names, function);
    if (place)
        return symbol ? symbol : vp_buffer_text(&python->method_text) + place - 1;
    return symbol && is_method_body(symbol) ? symbol : NULL;
}
