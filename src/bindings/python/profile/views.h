/* The extension vmprof._profile, which python/vmprof/_profile.pyi documents. Files and trees reach
 * Python as capsules, and are never changed once they are built. */
#pragma once

#define PY_SSIZE_T_CLEAN
#include <Python.h>

#include "formats/classic/stats.h"

typedef struct {
    vp_output feeder; /* parses what is written to it */
    vp_classic_file file;
    bool fractional; /* counts are floats */
} vp_file_view;

/* A converter for "O&". */
int vp_to_file_view(PyObject *capsule, void *view);

/* Raises OSError or ValueError, unless an exception is set already. Returns NULL. */
PyObject *vp_raise(const vp_error *error);
PyObject *vp_new_count(double count, bool fractional);
/* An int, of the class that `classes` has for the entry's tag. */
PyObject *vp_new_entry(vp_classic_entry entry, PyObject *classes);
/* Each takes over the references, which may be NULL, and on failure clears `*container`. */
void vp_append(PyObject **list, PyObject *item);
void vp_set_item(PyObject **dict, PyObject *key, PyObject *value);

extern PyMethodDef vp_file_functions[], vp_tree_functions[];
