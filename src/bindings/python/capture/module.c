/* vmprof._capture: vmprof.h's recording calls, for the Python front. */
#include "bindings/python/capture/capture.h"

#include <errno.h>

PyObject *vp_python_result(vmprof_result result) {
    if (result >= VMPROF_OK)
        Py_RETURN_NONE;
    if (result == VMPROF_NO_MEMORY)
        return PyErr_NoMemory();
    int cause = errno;
    PyObject *message = PyUnicode_DecodeFSDefault(vmprof_error());
    PyObject *details = result == VMPROF_SYSTEM ? Py_BuildValue("iN", cause, message) : message;
    if (details)
        PyErr_SetObject(result == VMPROF_SYSTEM ? PyExc_OSError : PyExc_ValueError, details);
    Py_XDECREF(details);
    return NULL;
}

static PyObject *enable(PyObject *module, PyObject *arguments) {
    (void)module;
    PyObject *target, *path;
    double period;
    unsigned flags;
    int fd;
    if (!PyArg_ParseTuple(arguments, "OdI", &target, &period, &flags))
        return NULL;
    if (PyLong_Check(target))
        return PyArg_Parse(target, "i", &fd) ? vp_python_result(vmprof_enable_fd(fd, period, flags))
                                             : NULL;
    if (!PyUnicode_FSConverter(target, (void *)&path))
        return NULL;
    PyObject *result = vp_python_result(vmprof_enable(PyBytes_AS_STRING(path), period, flags));
    Py_DECREF(path);
    return result;
}

/* With the GIL kept, another thread could not read a pipe that the last of the profile goes to. */
static PyObject *disable(PyObject *module, PyObject *unused) {
    (void)module, (void)unused;
    vmprof_find_holders_();
    PyThreadState *thread = PyEval_SaveThread();
    vmprof_result result = vmprof_disable();
    PyEval_RestoreThread(thread);
    return vp_python_result(result);
}

static PyObject *join_run(PyObject *module, PyObject *unused) {
    (void)module, (void)unused;
    vmprof_join_run();
    Py_RETURN_NONE;
}

static PyObject *allow_attach(PyObject *module, PyObject *unused) {
    (void)module, (void)unused;
    return vp_python_result(vmprof_allow_attach());
}

static PyObject *is_enabled(PyObject *module, PyObject *unused) {
    (void)module, (void)unused;
    return PyBool_FromLong(vmprof_is_enabled());
}

static PyObject *profile_path(PyObject *module, PyObject *unused) {
    (void)module, (void)unused;
    const char *path = vmprof_profile_path();
    return path ? PyUnicode_DecodeFSDefault(path) : Py_NewRef(Py_None);
}

static PyObject *stop_sampling(PyObject *module, PyObject *unused) {
    (void)module, (void)unused;
    vmprof_stop_sampling();
    Py_RETURN_NONE;
}

static PyObject *start_sampling(PyObject *module, PyObject *unused) {
    (void)module, (void)unused;
    return vp_python_result(vmprof_start_sampling());
}

static PyObject *watch_thread(PyObject *module, PyObject *arguments) {
    (void)module;
    unsigned long long thread;
    int watch;
    if (!PyArg_ParseTuple(arguments, "Kp", &thread, &watch))
        return NULL;
    int count = vmprof_watch_thread((uintptr_t)thread, watch);
    if (count == VMPROF_WRONG_STATE)
        return vp_python_result(VMPROF_WRONG_STATE);
    return PyLong_FromLong(count < 0 ? -1 : count);
}

static PyObject *requests(PyObject *module, PyObject *unused) {
    (void)module, (void)unused;
    PyObject *loaded = vmprof_python_requests_();
    if (!loaded && !PyErr_Occurred())
        PyErr_SetString(PyExc_RuntimeError, "vmprof cannot time requests in this Python");
    return loaded;
}

static int fill_module(PyObject *module) {
#define ADD_FLAG(name) PyModule_AddIntConstant(module, #name, VMPROF_##name)
    bool failed = ADD_FLAG(NO_NATIVE) || ADD_FLAG(PLUMBING) || ADD_FLAG(NO_WAITS) ||
                  ADD_FLAG(CLASSIC) || ADD_FLAG(LINES) || ADD_FLAG(MEMORY) || ADD_FLAG(REAL_TIME) ||
                  ADD_FLAG(NO_LOOPS) || ADD_FLAG(FALLING_RATE) || ADD_FLAG(HEAP);
    return !failed && vp_python_add_labels(module) && vmprof_join_python_() ? 0 : -1;
}

static PyMethodDef functions[] = {{"enable", enable, METH_VARARGS},
                                  {"disable", disable, METH_NOARGS},
                                  {"join_run", join_run, METH_NOARGS},
                                  {"allow_attach", allow_attach, METH_NOARGS},
                                  {"is_enabled", is_enabled, METH_NOARGS},
                                  {"profile_path", profile_path, METH_NOARGS},
                                  {"stop_sampling", stop_sampling, METH_NOARGS},
                                  {"start_sampling", start_sampling, METH_NOARGS},
                                  {"watch_thread", watch_thread, METH_VARARGS},
                                  {"requests", requests, METH_NOARGS},
                                  {"resolve_address", vp_python_resolve_address, METH_O},
                                  {"stack_now", vp_python_stack_now, METH_O},
                                  {NULL}};

static PyModuleDef_Slot slots[] = {{Py_mod_exec, (void *)fill_module},
#ifdef Py_mod_gil
                                   {Py_mod_gil, Py_MOD_GIL_NOT_USED},
#endif
                                   {0}};

static PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "vmprof._capture",
                                 .m_methods = functions, .m_slots = slots};

PyMODINIT_FUNC PyInit__capture(void) {
    return PyModuleDef_Init(&definition);
}
