/* vmprof.labels keeps the labels in a context variable, so they follow threads and tasks. */
#pragma once

#include "adapter.h"

/* The variable's value. */
typedef struct vp_label_scope {
    PyObject_HEAD vmprof_labels labels;
    PyObject *outer; /* the value to go back to */
} vp_label_scope;

/* NULL until labels are first used. */
extern _Atomic(PyContextVar *) vp_labels_variable;

/* The labels of a contextvars.Context. Both are safe in a signal handler. */
vmprof_labels vp_python_labels_in(vmprof_walk *walk, const PyObject *context);
/* A walker that reports no frame, and the thread's labels. */
bool vp_python_walk_labels(vmprof_walk *walk);
