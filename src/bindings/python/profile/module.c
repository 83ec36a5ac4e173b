#include "bindings/python/profile/views.h"

#include "base/text.h"
#include "profile/source.h"

PyObject *vp_raise(const vp_error *error) {
    if (PyErr_Occurred())
        return NULL;
    PyObject *message = PyUnicode_DecodeFSDefault(error->message);
    PyObject *arguments = error->system_code ? Py_BuildValue("iN", error->system_code, message)
                                             : Py_BuildValue("(N)", message);
    if (arguments)
        PyErr_SetObject(error->system_code ? PyExc_OSError : PyExc_ValueError, arguments);
    Py_XDECREF(arguments);
    return NULL;
}

PyObject *vp_new_count(double count, bool fractional) {
    return fractional ? PyFloat_FromDouble(count) : PyLong_FromDouble(count);
}

PyObject *vp_new_entry(vp_classic_entry entry, PyObject *classes) {
    if (entry.tag == VP_TAG_CODE)
        return PyLong_FromLongLong(entry.value);
    PyObject *class = PyTuple_GetItem(classes, (Py_ssize_t)entry.tag);
    return class ? PyObject_CallFunction(class, "L", (long long)entry.value) : NULL;
}

void vp_append(PyObject **list, PyObject *item) {
    if (*list && (!item || PyList_Append(*list, item) < 0))
        Py_CLEAR(*list);
    Py_XDECREF(item);
}

void vp_set_item(PyObject **dict, PyObject *key, PyObject *value) {
    if (*dict && (!key || !value || PyDict_SetItem(*dict, key, value) < 0))
        Py_CLEAR(*dict);
    Py_XDECREF(key);
    Py_XDECREF(value);
}

static PyObject *format_ending(PyObject *module, PyObject *arguments) {
    (void)module;
    const char *path;
    if (!PyArg_ParseTuple(arguments, "y", &path))
        return NULL;
    const vp_format *format = vp_format_for_path(path);
    return PyUnicode_FromString((format ? format : vp_formats)->ending);
}

static PyObject *check_output(PyObject *module, PyObject *arguments) {
    (void)module;
    const char *path;
    vp_error error;
    if (!PyArg_ParseTuple(arguments, "y", &path))
        return NULL;
    return vp_check_output(path, NULL, &error) ? Py_BuildValue("") : vp_raise(&error);
}

/* `moves` holds old and new paths in turn, each with a NUL. */
static bool move_sources(vp_profile *profile, const char *moves, size_t size, vp_error *error) {
    for (const char *old = moves; old < moves + size;) {
        const char *path = old + strlen(old) + 1;
        uint64_t hash = 0;
        for (size_t id = 1; id < profile->functions.count; id++) {
            vp_function *function = &profile->functions.items[id];
            if (strcmp(function->file, old) != 0)
                continue;
            const char *kept = vp_profile_text(profile, path);
            if (!kept)
                return vp_fail_memory(error);
            function->file = kept;
            function->source_hash = hash = hash ? hash : vp_source_hash(path);
        }
        old = path + strlen(path) + 1;
    }
    return true;
}

static PyObject *convert(PyObject *module, PyObject *arguments) {
    (void)module;
    const char *source, *target, *moves = "";
    Py_ssize_t size = 0;
    if (!PyArg_ParseTuple(arguments, "yy|y#", &source, &target, &moves, &size))
        return NULL;
    vp_error error;
    vp_write_options options = {.title = vp_base_name(target)};
    PyThreadState *thread = PyEval_SaveThread();
    vp_profile *profile = vp_load(&source, 1, &error);
    bool saved = profile && move_sources(profile, moves, (size_t)size, &error) &&
                 vp_save(profile, target, NULL, &options, &error);
    vp_profile_free(profile);
    PyEval_RestoreThread(thread);
    return saved ? Py_BuildValue("") : vp_raise(&error);
}

static PyObject *printable(PyObject *module, PyObject *arguments) {
    (void)module;
    const char *text;
    if (!PyArg_ParseTuple(arguments, "y", &text))
        return NULL;
    vp_buffer safe = {0};
    vp_add_printable(&safe, text);
    text = vp_buffer_text(&safe);
    PyObject *result = safe.failed ? PyErr_NoMemory() : PyUnicode_FromString(text);
    vp_buffer_free(&safe);
    return result;
}

static int add_functions(PyObject *module) {
    return PyModule_AddFunctions(module, vp_file_functions) < 0
               ? -1
               : PyModule_AddFunctions(module, vp_tree_functions);
}

static PyMethodDef functions[] = {
    {"format_ending", format_ending, METH_VARARGS, NULL},
    {"check_output", check_output, METH_VARARGS, NULL},
    {"convert", convert, METH_VARARGS, NULL},
    {"printable", printable, METH_VARARGS, NULL},
    {0},
};

static PyModuleDef_Slot slots[] = {
    {Py_mod_exec, (void *)add_functions},
#if PY_VERSION_HEX >= 0x030c0000
    {Py_mod_multiple_interpreters, Py_MOD_PER_INTERPRETER_GIL_SUPPORTED},
#endif
#ifdef Py_GIL_DISABLED
    {Py_mod_gil, Py_MOD_GIL_NOT_USED},
#endif
    {0},
};

static PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "vmprof._profile",
                                 .m_methods = functions, .m_slots = slots};

PyMODINIT_FUNC PyInit__profile(void) {
    return PyModuleDef_Init(&definition);
}
