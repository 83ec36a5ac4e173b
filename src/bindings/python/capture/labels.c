/* The type vmprof.labels. It keeps the labels in a context variable, so that they follow threads
 * and tasks. */
#include "bindings/python/capture/capture.h"

#include "walk/cpython/labels.h"

typedef struct {
    PyObject_HEAD vp_py_label_scope content;
} label_scope;

static void free_scope(PyObject *self) {
    Py_XDECREF(((label_scope *)self)->content.outer);
    PyObject_Free(self);
}

static PyTypeObject scope_type = {PyVarObject_HEAD_INIT(NULL, 0).tp_name = "vmprof._label_scope",
                                  .tp_basicsize = sizeof(label_scope), .tp_dealloc = free_scope,
                                  .tp_flags = Py_TPFLAGS_DEFAULT};

/* It keeps no state between entering and leaving, so threads and tasks can share one. */
typedef struct {
    PyObject_VAR_HEAD PyObject *texts[]; /* keys and values in turn */
} labels_object;

static PyObject *new_scope(vp_py_labels labels, PyObject *outer) {
    label_scope *scope = PyObject_New(label_scope, &scope_type);
    if (scope)
        scope->content = (vp_py_label_scope){labels, Py_XNewRef(outer)};
    return (PyObject *)scope;
}

/* Samples look for labels only in programs that use them. */
static PyObject *variable(void) {
    PyObject *known = vmprof_python_labels_(NULL);
    if (known)
        return known;
    PyObject *outermost = new_scope((vp_py_labels){0}, NULL);
    PyObject *made = outermost ? PyContextVar_New("vmprof.labels", outermost) : NULL;
    Py_XDECREF(outermost);
    if (!made)
        return NULL;
    known = vmprof_python_labels_(made);
    if (known != made)
        Py_DECREF(made);
    return known;
}

/* A new reference, or NULL with an exception. */
static label_scope *current_scope(void) {
    PyObject *labels = variable(), *scope = NULL;
    return labels && !PyContextVar_Get(labels, NULL, &scope) ? (label_scope *)scope : NULL;
}

static PyObject *set_scope(PyObject *scope) {
    PyObject *token = scope ? PyContextVar_Set(variable(), scope) : NULL;
    Py_XDECREF(token);
    return token ? Py_NewRef(Py_None) : NULL;
}

/* A program enters the same few labels again and again, so each thread remembers the latest. */
static bool add_pair(PyObject *key_object, PyObject *value_object, vmprof_labels *labels) {
    typedef struct {
        vmprof_labels base, result;
        char key[24], value[96];
    } recent_pair;
    static _Thread_local recent_pair recent[16];
    Py_ssize_t key_size, value_size;
    const char *key = PyUnicode_AsUTF8AndSize(key_object, &key_size);
    const char *value = key ? PyUnicode_AsUTF8AndSize(value_object, &value_size) : NULL;
    if (!value)
        return false;
    size_t hash =
        *labels + (size_t)key_size + 3 * (size_t)value_size + (uint8_t)value[value_size / 2];
    recent_pair *known = &recent[hash % Py_ARRAY_LENGTH(recent)];
    if (known->result && known->base == *labels && !strcmp(known->key, key) &&
        !strcmp(known->value, value)) {
        *labels = known->result;
        return true;
    }
    vmprof_labels base = *labels;
    vmprof_result result = vmprof_labels_with(base, key, value, labels);
    if (result)
        return vp_python_result(result);
    if ((size_t)key_size < sizeof known->key && (size_t)value_size < sizeof known->value) {
        known->base = base;
        known->result = *labels;
        memcpy(known->key, key, (size_t)key_size + 1);
        memcpy(known->value, value, (size_t)value_size + 1);
    }
    return true;
}

static bool add_pairs(const labels_object *self, vmprof_labels *labels) {
    for (Py_ssize_t i = 0; i < self->ob_base.ob_size; i += 2)
        if (!add_pair(self->texts[i], self->texts[i + 1], labels))
            return false;
    return true;
}

static PyObject *enter(PyObject *self, PyObject *unused) {
    (void)unused;
    label_scope *outer = current_scope();
    if (!outer)
        return NULL;
    vp_py_labels labels = outer->content.labels;
    PyObject *inner =
        add_pairs((labels_object *)self, &labels.set) ? new_scope(labels, (PyObject *)outer) : NULL;
    PyObject *result = set_scope(inner);
    Py_XDECREF(inner);
    Py_DECREF(outer);
    return result;
}

static PyObject *leave(PyObject *self, PyObject *const *arguments, Py_ssize_t count) {
    (void)self, (void)arguments, (void)count;
    label_scope *inner = current_scope();
    if (!inner)
        return NULL;
    PyObject *result = inner->content.outer ? set_scope(inner->content.outer) : Py_NewRef(Py_None);
    Py_DECREF(inner);
    return result;
}

static PyObject *decorate(PyObject *self, PyObject *arguments, PyObject *keywords) {
    static char *names[] = {"function", NULL};
    PyObject *function;
    if (!PyArg_ParseTupleAndKeywords(arguments, keywords, "O:labels", names, &function))
        return NULL;
    PyObject *module = PyImport_ImportModule("vmprof._decorate");
    PyObject *result =
        module ? PyObject_CallMethod(module, "decorate", "OO", self, function) : NULL;
    Py_XDECREF(module);
    return result;
}

static void free_labels(PyObject *self) {
    for (Py_ssize_t i = 0; i < Py_SIZE(self); i++)
        Py_XDECREF(((labels_object *)self)->texts[i]);
    PyObject_Free(self);
}

/* A lone surrogate, as in a file's name, has no UTF-8, and a label must not fail the program. */
static PyObject *as_text(PyObject *value) {
    PyObject *text = PyObject_Str(value);
    if (!text || PyUnicode_IS_ASCII(text))
        return text;
    PyObject *bytes = PyUnicode_AsEncodedString(text, "utf-8", "backslashreplace");
    Py_SETREF(text, bytes ? PyUnicode_FromEncodedObject(bytes, "utf-8", NULL) : NULL);
    Py_XDECREF(bytes);
    return text;
}

static PyObject *make_labels(PyObject *type, PyObject *const *values, size_t flags,
                             PyObject *keys) {
    if (PyVectorcall_NARGS(flags))
        return PyErr_Format(PyExc_TypeError, "labels() takes only keyword arguments");
    Py_ssize_t count = keys ? PyTuple_GET_SIZE(keys) : 0;
    labels_object *self = (labels_object *)PyType_GenericAlloc((PyTypeObject *)type, 2 * count);
    for (Py_ssize_t i = 0; self && i < count; i++) {
        self->texts[2 * i] = Py_NewRef(PyTuple_GET_ITEM(keys, i));
        self->texts[2 * i + 1] = as_text(values[i]);
        if (!self->texts[2 * i + 1])
            Py_CLEAR(self);
    }
    return (PyObject *)self;
}

static PyMethodDef methods[] = {{"__enter__", enter, METH_NOARGS},
                                {"__exit__", (PyCFunction)(void (*)(void))leave, METH_FASTCALL},
                                {NULL}};

static PyTypeObject labels_type = {
    PyVarObject_HEAD_INIT(NULL, 0).tp_name = "vmprof.labels",
    .tp_doc = "labels(**pairs)\n--\n\nLabels the samples of this thread or task, inside a with "
              "block or a decorated function.",
    .tp_basicsize = sizeof(labels_object),
    .tp_itemsize = sizeof(PyObject *),
    .tp_flags = Py_TPFLAGS_DEFAULT,
    .tp_vectorcall = make_labels,
    .tp_dealloc = free_labels,
    .tp_call = decorate,
    .tp_methods = methods};

bool vp_python_add_labels(PyObject *module) {
    return !PyType_Ready(&scope_type) && !PyModule_AddType(module, &labels_type);
}
