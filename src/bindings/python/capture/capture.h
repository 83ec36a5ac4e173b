/* The extension vmprof._capture, which python/vmprof/_capture.pyi documents. It uses only CPython's
 * public headers, so one build serves every patch release. */
#pragma once

#define PY_SSIZE_T_CLEAN
#include <Python.h>

#include "recorder/bindings.h"

/* Raises the exception that stands for a failure, and returns NULL; or else returns None. */
PyObject *vp_python_result(vmprof_result result);
PyObject *vp_python_resolve_address(PyObject *module, PyObject *number);
PyObject *vp_python_stack_now(PyObject *module, PyObject *skip);
bool vp_python_add_labels(PyObject *module);
