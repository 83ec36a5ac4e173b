/* Reads Python objects that may be changing or gone, without the GIL. All safe in a signal handler.
 * Each function takes 0 for an object, and gives 0 or false for what it cannot read. */
#pragma once

#include "walk/cpython/cpython.h"

static inline uintptr_t vp_py_type_of(const vp_py *py, uintptr_t object) {
    return vp_py_word(py, object, py->at->object.type);
}

/* One of the words that follow an object's header, counted from 0. */
static inline uintptr_t vp_py_slot(const vp_py *py, uintptr_t object, int index) {
    return vp_py_word(py, object, py->at->object.size + index * (int)sizeof(uintptr_t));
}

/* Of a tuple, list or bytes object, or of a code object's bytecode. */
static inline uintptr_t vp_py_length(const vp_py *py, uintptr_t object) {
    return vp_py_slot(py, object, 0);
}

/* A C long is the low half of the word that it begins on Windows, and all of it elsewhere. */
static inline uintptr_t vp_py_as_long(const vp_py *py, uintptr_t word) {
    return py->at->long_size == sizeof word ? word : (uint32_t)word;
}

/* The object in a frame's array of locals, or on its stack. */
static inline uintptr_t vp_py_value(const vp_py *py, uintptr_t array, int index) {
    return VP_PY_UNTAGGED(vp_py_word(py, array, index * (int)sizeof(uintptr_t)));
}

/* Copies a str as UTF-8, cut to fit. */
bool vp_py_text(const vp_py *py, uintptr_t object, char *text, size_t capacity);
/* These compare a C string, a type's name and a str. */
bool vp_py_chars_are(const vp_py *py, uintptr_t chars, const char *text);
bool vp_py_type_is(const vp_py *py, uintptr_t type, const char *name);
bool vp_py_text_is(const vp_py *py, uintptr_t object, const char *text);
bool vp_py_is_instance(const vp_py *py, uintptr_t object, uintptr_t type);

/* A dict's entries. Each ends with its key, and a value that is 0 if the dict is split. */
typedef struct {
    uintptr_t first;
    size_t count, size;
} vp_dict_entries;

vp_dict_entries vp_entries_of(const vp_py *py, uintptr_t keys);

static inline uintptr_t vp_entry_key(const vp_py *py, vp_dict_entries entries, size_t index) {
    return vp_py_word(py, entries.first + (index + 1) * entries.size, -2 * (int)sizeof(uintptr_t));
}

static inline uintptr_t vp_entry_value(const vp_py *py, vp_dict_entries entries, size_t index) {
    return vp_py_word(py, entries.first + (index + 1) * entries.size, -(int)sizeof(uintptr_t));
}

/* A dict's keys are told apart by their hashes alone. */
uintptr_t vp_py_item_by_hash(const vp_py *py, uintptr_t dict, uint64_t hash);
uintptr_t vp_py_item(const vp_py *py, uintptr_t dict, const char *key);
/* From 3.11, an instance may have an array of values whose keys are its type's, and no dict. This
 * gives that array, or else 0 and the dict. */
uintptr_t vp_py_managed_values(const vp_py *py, uintptr_t object, uintptr_t type, uintptr_t *dict);
/* Of the instance or module itself, and not of its class. */
uintptr_t vp_py_attribute(const vp_py *py, uintptr_t object, const char *name);
/* 0 unless the module has been imported. */
uintptr_t vp_py_global(const vp_py *py, uintptr_t interpreter, const char *module,
                       const char *name);
/* Of a tuple or list. */
uintptr_t vp_py_element(const vp_py *py, uintptr_t sequence, int index);
