/* The classic interface's two calls that deal in raw addresses. */
#include "bindings/python/capture/capture.h"

#include <frameobject.h>

PyObject *vp_python_resolve_address(PyObject *module, PyObject *number) {
    (void)module;
    void *address = PyLong_AsVoidPtr(number);
    if (PyErr_Occurred())
        return NULL;
    vmprof_native_info info;
    if (vmprof_resolve_address(address, &info))
        Py_RETURN_NONE;
    return Py_BuildValue("NIN", PyUnicode_DecodeFSDefault(info.name), (unsigned)info.line,
                         PyUnicode_DecodeFSDefault(*info.file ? info.file : info.module));
}

static bool append_slot(PyObject *slots, uintptr_t slot) {
    PyObject *number = PyLong_FromVoidPtr((void *)slot);
    bool appended = number && !PyList_Append(slots, number);
    Py_XDECREF(number);
    return appended;
}

/* The one native frame that is not the interpreter's plumbing is this function's. */
PyObject *vp_python_stack_now(PyObject *module, PyObject *skip) {
    (void)module;
    long skipped = PyLong_AsLong(skip);
    PyObject *slots = PyErr_Occurred() ? NULL : PyList_New(0);
    if (slots && skipped >= 0 && !append_slot(slots, (uintptr_t)vp_python_stack_now | 1))
        Py_CLEAR(slots);
    PyFrameObject *frame = (PyFrameObject *)Py_XNewRef(PyEval_GetFrame());
    while (frame && slots) {
        PyCodeObject *code = PyFrame_GetCode(frame);
        if (!append_slot(slots, (uintptr_t)code))
            Py_CLEAR(slots);
        Py_DECREF(code);
        Py_SETREF(frame, PyFrame_GetBack(frame));
    }
    Py_XDECREF(frame);
    return slots;
}
