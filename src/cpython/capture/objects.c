/* Runs in the signal handler. */
#include "objects.h"

enum { LONGEST_NAME = 48 };

bool vp_python_chars_are(vmprof_walk *walk, const char *address, const char *text) {
    char copy[LONGEST_NAME];
    size_t size = strlen(text) + 1;
    return size <= sizeof copy && vmprof_walk_read(walk, address, copy, size) &&
           !memcmp(copy, text, size);
}

bool vp_python_type_is(vmprof_walk *walk, const PyTypeObject *type, const char *name) {
    return vp_python_chars_are(walk, VP_MEMBER(walk, PyTypeObject, type, tp_name), name);
}

bool vp_python_text_is(vmprof_walk *walk, const PyObject *address, const char *text) {
    return address &&
           vp_python_chars_are(walk, (const char *)address + sizeof(PyASCIIObject), text);
}

bool vp_python_is_instance(vmprof_walk *walk, const PyObject *object, const PyTypeObject *type) {
    const PyTypeObject *base = vp_type_of(walk, object);
    for (int depth = 0; base && base != type && depth < 8; depth++)
        base = VP_MEMBER(walk, PyTypeObject, base, tp_base);
    return base && base == type;
}

/* Negative for a slot that is free (-1), or whose key was deleted. */
static int32_t read_index(vmprof_walk *walk, const char *indices, size_t width, size_t slot) {
    union {
        int8_t byte;
        int16_t half;
        int32_t word;
    } index;
    if (!vmprof_walk_read(walk, indices + slot * width, &index, width))
        return -1;
    return width == 1 ? index.byte : width == 2 ? index.half : index.word;
}

/* `values` is NULL if they lie among the keys. */
static const PyObject *look_up(vmprof_walk *walk, const vp_dict_keys *address,
                               PyObject *const *values, Py_hash_t hash) {
    vp_dict_keys keys;
    if (!address || !vmprof_walk_read(walk, address, &keys, offsetof(vp_dict_keys, dk_indices)))
        return NULL;
    size_t size = vp_dict_slots(&keys), width = size <= 0xff ? 1 : size <= 0xffff ? 2 : 4;
    size_t words = vp_dict_holds_hashes(&keys) ? 3 : 2;
    const uintptr_t *entries = (const uintptr_t *)(address->dk_indices + size * width);
    size_t slot = (size_t)hash, perturbation = (size_t)hash;
    for (int tries = 0; tries < 64; tries++) {
        int32_t index = read_index(walk, address->dk_indices, width, slot & (size - 1));
        if (index == -1)
            break;
        uintptr_t entry[3]; /* perhaps the hash, then the key and the value */
        if (index >= 0 &&
            vmprof_walk_read(walk, entries + (size_t)index * words, entry, words * sizeof *entry)) {
            uintptr_t found =
                words == 3 ? entry[0] : (uintptr_t)VP_MEMBER(walk, PyASCIIObject, entry[0], hash);
            if (found == (uintptr_t)hash)
                return values ? vp_pointer_at(walk, (const void *)(values + index))
                              : (const PyObject *)entry[words - 1];
        }
        perturbation >>= 5;
        slot = slot * 5 + perturbation + 1;
    }
    return NULL;
}

const PyObject *vp_python_item_by_hash(vmprof_walk *walk, const PyObject *dict, Py_hash_t hash) {
    PyDictObject copy;
    if (!vmprof_walk_read(walk, dict, &copy, sizeof copy) || copy.ob_base.ob_type != &PyDict_Type)
        return NULL;
    return look_up(walk, (const vp_dict_keys *)copy.ma_keys, vp_dict_values(copy.ma_values), hash);
}

static Py_hash_t hash_of(const char *text) {
    return PyHash_GetFuncDef()->hash(text, (Py_ssize_t)strlen(text));
}

const PyObject *vp_python_item(vmprof_walk *walk, const PyObject *dict, const char *key) {
    return dict ? vp_python_item_by_hash(walk, dict, hash_of(key)) : NULL;
}

const PyObject *vp_python_attribute(vmprof_walk *walk, const PyObject *object, const char *name) {
    const PyTypeObject *type = vp_type_of(walk, object);
    unsigned long flags;
    if (!type || !vmprof_walk_read(walk, &type->tp_flags, &flags, sizeof flags))
        return NULL;
    Py_ssize_t offset = (Py_ssize_t)VP_MEMBER(walk, PyTypeObject, type, tp_dictoffset);
    if (offset > 0)
        return vp_python_item(walk, vp_pointer_at(walk, (const char *)object + offset), name);
    const PyObject *dict = NULL;
    PyObject *const *values = vp_managed_attributes(walk, object, type, flags, &dict);
    return values ? look_up(walk, VP_MEMBER(walk, PyHeapTypeObject, type, ht_cached_keys), values,
                            hash_of(name))
                  : vp_python_item(walk, dict, name);
}

const PyObject *vp_python_global(vmprof_walk *walk, const PyThreadState *thread, const char *module,
                                 const char *name) {
    const PyObject *modules = vp_pointer_at(walk, (const void *)vp_modules_field(thread->interp));
    return vp_python_attribute(walk, vp_python_item(walk, modules, module), name);
}

const PyObject *vp_python_element(vmprof_walk *walk, const PyObject *sequence, Py_ssize_t index) {
    PyVarObject header;
    if (!vmprof_walk_read(walk, sequence, &header, sizeof header) || index >= header.ob_size)
        return NULL;
    PyObject *const *items =
        header.ob_base.ob_type == &PyTuple_Type  ? ((const PyTupleObject *)sequence)->ob_item
        : header.ob_base.ob_type == &PyList_Type ? VP_MEMBER(walk, PyListObject, sequence, ob_item)
                                                 : NULL;
    return items ? vp_pointer_at(walk, (const void *)(items + index)) : NULL;
}
