#include "walk/cpython/methods.h"

#include <ctype.h>

#include "base/array.h"
#include "base/text.h"

/* A PyMethodDef, which is part of the stable ABI. */
typedef struct {
    uintptr_t name, function;
    int flags;
    uintptr_t documentation;
} method_definition;

enum { WORD = sizeof(uintptr_t), LONGEST_NAME = 128 };
enum { HAS_OWNER = 1, IS_SHARED = 2, IS_USED = 4, FLAG_BITS = 3 };

typedef struct {
    uintptr_t table, name, function;
} found_method;

typedef struct {
    const vp_loaded_image *image;
    vp_memory_reader memory;
    struct {
        uintptr_t low, *words;
        size_t count;
    } data[VP_MAX_SEGMENTS]; /* copies of the writable segments */
    size_t data_count;
    VP_ARRAY(found_method) methods;
    vp_map owners; /* by table of methods: the address of its owner's name, or UNOWNED */
    vp_map slots;  /* by table of a type's slots: its table of methods */
} scan;

enum { UNOWNED = 1 };

static bool is_calling_convention(int flags) {
    enum { VARARGS = 1, KEYWORDS = 2, NO_ARGUMENTS = 4, ONE_OBJECT = 8, FASTCALL = 0x80 };
    enum { BINDINGS = 0x70, DEFINING_CLASS = 0x200 };
    flags &= ~BINDINGS;
    return flags == NO_ARGUMENTS || flags == ONE_OBJECT || (flags & ~KEYWORDS) == VARARGS ||
           (flags & ~KEYWORDS) == FASTCALL || flags == (DEFINING_CLASS | FASTCALL | KEYWORDS);
}

/* A sandbox may forbid us to copy from this process through the kernel. */
static bool copy_memory(vp_memory_source *source, void *into, uintptr_t address, size_t size) {
    if (source)
        return source->copy(source, into, address, size);
    return vp_memory_copy(into, address, size) ||
           vp_memory_read(&(vp_memory_reader){0}, address, into, size);
}

static void copy_data(scan *self, const vp_segment *segment) {
    enum { MAX_SIZE = 64 << 20 }; /* more than this is mostly a host's own */
    uintptr_t low = segment->low + (0 - segment->low) % WORD;
    size_t count = low < segment->zeros ? VP_MIN(segment->zeros - low, (size_t)MAX_SIZE) / WORD : 0;
    uintptr_t *words = count ? malloc(count * WORD) : NULL;
    if (!words || !copy_memory(self->memory.source, words, low, count * WORD)) {
        free(words);
        return;
    }
    self->data[self->data_count].low = low;
    self->data[self->data_count].words = words;
    self->data[self->data_count++].count = count;
}

static bool read_name(scan *self, uintptr_t address, char name[LONGEST_NAME]) {
    const vp_segment *segment = vp_loaded_image_segment(self->image, address);
    size_t size = segment ? VP_MIN(segment->high - address, (size_t)LONGEST_NAME) : 0, length = 0;
    if (!vp_memory_read(&self->memory, address, name, size))
        return false;
    while (length < size &&
           (isalnum((uint8_t)name[length]) || name[length] == '_' || name[length] == '.'))
        length++;
    return length && length < size && !name[length];
}

static bool is_method(scan *self, const method_definition *method) {
    char name[LONGEST_NAME];
    if (!is_calling_convention(method->flags))
        return false;
    const vp_segment *code = vp_loaded_image_segment(self->image, method->function);
    return code && code->executable && read_name(self, method->name, name);
}

static void find_tables(scan *self, uintptr_t low, const uintptr_t *words, size_t count) {
    enum { MOST_METHODS = 1 << 16 };
    method_definition method;
    uintptr_t table = 0, end = 0;
    for (size_t i = 0; i + sizeof method / WORD <= count && self->methods.count < MOST_METHODS;
         i++) {
        memcpy(&method, words + i, sizeof method);
        if (!is_method(self, &method))
            continue;
        uintptr_t address = low + i * WORD;
        if (address != end)
            vp_map_put(&self->owners, table = address, UNOWNED);
        end = address + sizeof method;
        (void)vp_array_push(&self->methods, (found_method){table, method.name, method.function});
    }
}

static bool claim(scan *self, uintptr_t table, uintptr_t name) {
    char text[LONGEST_NAME];
    return read_name(self, name, text) && vp_map_put(&self->owners, table, name);
}

/* These count words back to the name: from m_methods of a PyModuleDef, from the slots of a
 * PyType_Spec, and from tp_methods of a PyTypeObject. */
enum { TO_MODULE_NAME = 3, TO_SPECIFIED_NAME = 3, TO_TYPE_NAME = 26 };

static bool is_slot_number(uintptr_t word) {
    return word - 1 < 255;
}

static void find_owners(scan *self, uintptr_t low, const uintptr_t *words, size_t count) {
    enum { SLOT_OF_METHODS = 64, LONGEST_SLOTS = 256, LARGEST_SIZE = 1 << 20 };
    for (size_t i = TO_MODULE_NAME; i < count; i++) {
        if (words[i] < self->data[0].low || vp_map_get(&self->owners, words[i]) != UNOWNED)
            continue;
        /* What precedes the first slot may look like one, so each is a possible start. */
        for (size_t back = 1; words[i - 1] == SLOT_OF_METHODS && back <= VP_MIN(i, LONGEST_SLOTS) &&
                              is_slot_number(words[i - back]);
             back += 2)
            vp_map_put(&self->slots, low + (i - back) * WORD, words[i]);
        /* The name comes before a size in a type, and that comes just before a module's methods. */
        bool is_module =
            words[i - 1] + 1 < LARGEST_SIZE && claim(self, words[i], words[i - TO_MODULE_NAME]);
        if (!is_module && i >= TO_TYPE_NAME && words[i - TO_TYPE_NAME + 1] < LARGEST_SIZE)
            claim(self, words[i], words[i - TO_TYPE_NAME]);
    }
}

static void find_specifications(scan *self, const uintptr_t *words, size_t count) {
    for (size_t i = TO_SPECIFIED_NAME; self->slots.count && i < count; i++) {
        uintptr_t table = vp_map_get(&self->slots, words[i]);
        if (table)
            claim(self, table, words[i - TO_SPECIFIED_NAME]);
    }
}

void vp_py_methods_add(vp_py_methods *methods, uintptr_t function, const char *owner,
                       const char *name, bool is_listed) {
    /* Special methods are left out, since a user reaches them through operators. */
    if (vp_starts_with(name, "__"))
        return;
    vp_py_method old = vp_py_method_at(methods, function);
    const char *dot = old.name ? strrchr(old.name, '.') : NULL;
    if (old.name && strcmp(dot ? dot + 1 : old.name, name) != 0)
        vp_map_put(&methods->by_function, function,
                   vp_map_get(&methods->by_function, function) | IS_SHARED);
    if (old.name)
        return;
    size_t place = methods->text.size;
    if (*owner && strcmp(owner, "builtins") != 0)
        vp_buffer_printf(&methods->text, "%s.", owner);
    vp_buffer_add(&methods->text, name, strlen(name) + 1);
    if (!methods->text.failed)
        vp_map_put(&methods->by_function, function, place << FLAG_BITS | IS_USED | is_listed);
}

static void add_method(scan *self, const found_method *method, const char *module_name,
                       vp_py_methods *into) {
    char name[LONGEST_NAME], owner[LONGEST_NAME];
    bool is_listed = read_name(self, vp_map_get(&self->owners, method->table), owner);
    if (read_name(self, method->name, name))
        vp_py_methods_add(into, method->function - self->image->bias,
                          is_listed ? owner : module_name, name, is_listed);
}

vp_py_methods vp_py_methods_find(const vp_loaded_image *image, vp_memory_source *source,
                                 const char *module_name) {
    vp_py_methods found = {0};
    scan self = {image, {.source = source}};
    self.memory.copies = source ? malloc((size_t)VP_CACHED_PAGES * VP_PAGE) : NULL;
    for (size_t i = 0; i < image->segment_count && (!source || self.memory.copies); i++)
        if (image->segments[i].writable)
            copy_data(&self, &image->segments[i]);
    for (size_t i = 0; i < self.data_count; i++)
        find_tables(&self, self.data[i].low, self.data[i].words, self.data[i].count);
    for (size_t i = 0; i < self.data_count; i++)
        find_owners(&self, self.data[i].low, self.data[i].words, self.data[i].count);
    for (size_t i = 0; i < self.data_count; i++) {
        find_specifications(&self, self.data[i].words, self.data[i].count);
        free(self.data[i].words);
    }
    for (size_t i = 0; i < self.methods.count; i++)
        add_method(&self, &self.methods.items[i], module_name, &found);
    vp_array_free(&self.methods);
    vp_map_free(&self.owners);
    vp_map_free(&self.slots);
    free(self.memory.copies);
    return found;
}

vp_py_method vp_py_method_at(const vp_py_methods *methods, uintptr_t function) {
    uint64_t known = vp_map_get(&methods->by_function, function);
    return (vp_py_method){known && methods->text.bytes
                              ? (const char *)methods->text.bytes + (known >> FLAG_BITS)
                              : NULL,
                          known & HAS_OWNER, known & IS_SHARED};
}

const char *vp_py_method_spelled(const vp_py_methods *methods, const char *symbol, size_t length) {
    for (size_t at = 0; at < methods->text.size && !methods->text.failed;) {
        const char *name = (const char *)methods->text.bytes + at;
        size_t same = 0;
        while (same < length && (name[same] == '.' ? '_' : name[same]) == symbol[same])
            same++;
        if (same == length && !name[same])
            return name;
        at += strlen(name) + 1;
    }
    return NULL;
}

void vp_py_methods_free(vp_py_methods *methods) {
    vp_map_free(&methods->by_function);
    vp_buffer_free(&methods->text);
}
