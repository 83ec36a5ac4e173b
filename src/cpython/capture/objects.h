/* Reads Python objects that may be changing or gone, without the GIL. All safe in a signal handler.
 * Each function takes NULL for an object, and gives NULL or false for what it cannot read. */
#pragma once

#include "adapter.h"

static inline const void *vp_pointer_at(vmprof_walk *walk, const void *field) {
    const void *pointer;
    return vp_read_pointer(walk, field, (void *)&pointer) ? pointer : NULL;
}

#define VP_MEMBER(walk, type, object, member)                                                      \
    ((object) ? vp_pointer_at(walk, &((const type *)(object))->member) : NULL)

static inline const PyTypeObject *vp_type_of(vmprof_walk *walk, const void *object) {
    return VP_MEMBER(walk, PyObject, object, ob_type);
}

static inline uint64_t vp_mix(uint64_t hash, uint64_t word) {
    hash = (hash ^ word) * 0x9e3779b97f4a7c15ULL;
    return hash ^ hash >> 32;
}

/* Compares a C string. */
bool vp_python_chars_are(vmprof_walk *walk, const char *address, const char *text);
bool vp_python_type_is(vmprof_walk *walk, const PyTypeObject *type, const char *name);
bool vp_python_text_is(vmprof_walk *walk, const PyObject *address, const char *text);
bool vp_python_is_instance(vmprof_walk *walk, const PyObject *object, const PyTypeObject *type);

/* A dict's keys are told apart by their hashes alone. */
const PyObject *vp_python_item_by_hash(vmprof_walk *walk, const PyObject *dict, Py_hash_t hash);
const PyObject *vp_python_item(vmprof_walk *walk, const PyObject *dict, const char *key);
/* Of the instance or module itself, and not of its class. */
const PyObject *vp_python_attribute(vmprof_walk *walk, const PyObject *object, const char *name);
/* NULL unless the module has been imported. */
const PyObject *vp_python_global(vmprof_walk *walk, const PyThreadState *thread, const char *module,
                                 const char *name);
/* Of a tuple or list. */
const PyObject *vp_python_element(vmprof_walk *walk, const PyObject *sequence, Py_ssize_t index);
