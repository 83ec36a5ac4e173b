/* Runs in the signal handler. */
/* Copies what names a code object, the first time that it is seen. */
#include "adapter.h"
#include "cpython/characters.h"

typedef struct {
    char name[VMPROF_MAX_TEXT], file[VMPROF_MAX_TEXT];
    char line_table[VMPROF_SCRATCH_SIZE - 2 * (size_t)VMPROF_MAX_TEXT];
} description;

bool vp_python_text(vmprof_walk *walk, const PyObject *address, char *text, size_t capacity) {
    PyASCIIObject header;
    if (!vmprof_walk_read(walk, address, &header, sizeof header))
        return false;
    size_t width = header.state.kind;
    const char *data =
        (const char *)address +
        (header.state.ascii ? sizeof(PyASCIIObject) : sizeof(PyCompactUnicodeObject));
    if ((width != 1 && width != 2 && width != 4) || header.length < 0 ||
        (!header.state.compact &&
         !vp_read_pointer(walk, &((const PyUnicodeObject *)address)->data, (void *)&data)))
        return false;
    size_t size = 0;
    if (header.state.ascii) {
        size = Py_MIN((size_t)header.length, capacity - 1);
        if (!vmprof_walk_read(walk, data, text, size))
            return false;
    } else {
        for (Py_ssize_t i = 0; i < header.length && size + 4 < capacity; i++) {
            Py_UCS4 unit = 0;
            if (!vmprof_walk_read(walk, data + (size_t)i * width, &unit, width))
                return false;
            size += vp_encode_character(PyUnicode_READ((int)width, &unit, 0), text + size);
        }
    }
    text[size] = 0;
    return true;
}

static vmprof_code describe(vmprof_walk *walk, const PyCodeObject *address,
                            const PyCodeObject *code) {
    description *scratch = vmprof_walk_scratch(walk);
    const PyBytesObject *table = (const PyBytesObject *)code->co_linetable;
    PyVarObject table_header;
    if (((const PyObject *)code)->ob_type != &PyCode_Type ||
        !vmprof_walk_read(walk, table, &table_header, sizeof table_header) ||
        table_header.ob_base.ob_type != &PyBytes_Type)
        return 0;
    vmprof_code_info info = {.name = scratch->name,
                             .file = scratch->file,
                             .line = (uint32_t)code->co_firstlineno,
                             .line_table = scratch->line_table,
                             .line_table_size =
                                 Py_MIN((size_t)table_header.ob_size, sizeof scratch->line_table)};
    if (!vp_python_text(walk, vp_code_name(code), scratch->name, sizeof scratch->name) ||
        !vp_python_text(walk, code->co_filename, scratch->file, sizeof scratch->file) ||
        !vmprof_walk_read(walk, table->ob_sval, scratch->line_table, info.line_table_size))
        return 0;
    return vmprof_walk_describe_code(walk, address, &info);
}

vmprof_code vp_python_marker(vmprof_walk *walk, const char *name, uint64_t hash) {
    /* No object has an odd address. */
    const void *key = (const void *)((uintptr_t)hash | 3);
    vmprof_code known = vmprof_walk_find_code(walk, key);
    return known ? known
                 : vmprof_walk_describe_code(walk, key, &(vmprof_code_info){"marker", name, ""});
}

vmprof_code vp_python_code(vmprof_walk *walk, const PyCodeObject *address, PyCodeObject *copy,
                           const PyCodeObject **readable) {
    /* An address is known only for as long as its object lives. */
    vmprof_code known = address ? vmprof_walk_find_code(walk, address) : 0;
    *readable = address;
    if (known && walk->on_thread)
        return known;
    *readable = copy;
    if (!vmprof_walk_read(walk, address, copy, VP_CODE_HEADER))
        return 0;
    return known ? known : describe(walk, address, copy);
}
