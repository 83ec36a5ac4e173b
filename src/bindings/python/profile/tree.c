/* The call tree, handed to Python one node at a time, and printed without it. */
#include "bindings/python/profile/views.h"

#include "formats/classic/show.h"

#define CAPSULE "vmprof.tree"

typedef struct {
    vp_classic_tree tree;
    bool fractional;
} tree_view;

typedef struct {
    const tree_view *view;
    uint32_t index;
} node_place;

/* A converter for "O&", from a (tree, index) pair. */
static int to_place(PyObject *pair, void *result) {
    node_place *place = result;
    PyObject *capsule;
    if (!PyArg_Parse(pair, "(OI)", &capsule, &place->index))
        return 0;
    place->view = PyCapsule_GetPointer(capsule, CAPSULE);
    if (place->view && place->index >= place->view->tree.nodes.count)
        PyErr_SetString(PyExc_IndexError, "no such node");
    return !PyErr_Occurred();
}

static void free_view(PyObject *capsule) {
    tree_view *view = PyCapsule_GetPointer(capsule, CAPSULE);
    vp_classic_tree_free(&view->tree);
    free(view);
}

static int64_t value_at(const tree_view *view, uint32_t index) {
    return view->tree.values.values.items[index].entry.value;
}

static PyObject *new_node(const tree_view *view, uint32_t index, PyObject *classes) {
    const vp_classic_node *node = &view->tree.nodes.items[index];
    vp_classic_entry entry = {value_at(view, node->value), node->tag};
    return Py_BuildValue("INN", index, vp_new_entry(entry, classes),
                         vp_new_count(node->count, view->fractional));
}

static PyObject *build_tree(PyObject *module, PyObject *arguments) {
    (void)module;
    vp_file_view *file;
    PyObject *classes;
    if (!PyArg_ParseTuple(arguments, "O&O!", vp_to_file_view, &file, &PyTuple_Type, &classes))
        return NULL;
    tree_view *view = calloc(1, sizeof *view);
    if (!view)
        return PyErr_NoMemory();
    PyObject *capsule = PyCapsule_New(view, CAPSULE, free_view);
    if (!capsule) {
        free(view);
        return NULL;
    }
    view->fractional = file->fractional;
    PyObject *result = !vp_classic_build_tree(&file->file, &view->tree) ? PyErr_NoMemory()
                       : view->tree.nodes.count
                           ? Py_BuildValue("ON", capsule, new_node(view, 0, classes))
                           : Py_BuildValue("");
    Py_DECREF(capsule);
    return result;
}

static PyObject *expand(PyObject *module, PyObject *arguments) {
    (void)module;
    node_place place;
    PyObject *classes;
    if (!PyArg_ParseTuple(arguments, "O&O!", to_place, &place, &PyTuple_Type, &classes))
        return NULL;
    const tree_view *view = place.view;
    const vp_classic_node *nodes = view->tree.nodes.items, *node = &nodes[place.index];
    PyObject *calls = PyList_New(0), *lines = PyDict_New();
    for (uint32_t at = node->first_child; at && calls && lines; at = nodes[at].next_sibling) {
        if (nodes[at].is_line)
            vp_set_item(&lines,
                        PyLong_FromUnsignedLongLong(0 - (uint64_t)value_at(view, nodes[at].value)),
                        vp_new_count(nodes[at].count, view->fractional));
        else
            vp_append(&calls, new_node(view, at, classes));
    }
    return Py_BuildValue("NNNN", calls, lines, vp_new_count(node->jit, view->fractional),
                         vp_new_count(node->native, view->fractional));
}

static PyObject *line_hits(PyObject *module, PyObject *pair) {
    (void)module;
    node_place place;
    if (!to_place(pair, &place))
        return NULL;
    const tree_view *view = place.view;
    vp_classic_hit_list hits = {0};
    PyObject *result =
        vp_classic_line_hits(&view->tree, place.index, &hits) ? PyList_New(0) : PyErr_NoMemory();
    for (size_t i = 0; result && i < hits.count; i++) {
        vp_classic_hits hit = hits.items[i];
        vp_append(&result,
                  Py_BuildValue("LKN", (long long)value_at(view, hit.function),
                                hit.count ? 0 - (unsigned long long)value_at(view, hit.line) : 0,
                                vp_new_count(hit.count, view->fractional)));
    }
    vp_array_free(&hits);
    return result;
}

typedef struct {
    vp_output output;
    PyObject *write;
    vp_intern texts;
    VP_ARRAY(const char *) names;
    vp_show show;
} python_printer;

static bool write_text(vp_output *output, const void *bytes, size_t size, vp_error *error) {
    PyObject *result =
        PyObject_CallFunction(((python_printer *)output)->write, "s#", bytes, (Py_ssize_t)size);
    Py_XDECREF(result);
    return (result && PyErr_CheckSignals() == 0) || vp_fail(error, "cannot print");
}

/* False, with an exception, on failure. The printer needs ending either way. */
static bool begin_printing(python_printer *printer, node_place place, PyObject *name_of,
                           int style) {
    const vp_classic_tree *tree = &place.view->tree;
    for (uint32_t i = 0; i < tree->values.values.count; i++) {
        PyObject *name = PyObject_CallFunction(name_of, "L", (long long)value_at(place.view, i));
        const char *text = name ? PyBytes_AsString(name) : NULL;
        const char *copy = text ? vp_intern_text(&printer->texts, text) : NULL;
        Py_XDECREF(name);
        if (!text || !copy || !vp_array_push(&printer->names, copy))
            return text && PyErr_NoMemory();
    }
    printer->output.write = write_text;
    printer->show.tree = tree;
    printer->show.root = place.index;
    printer->show.names = printer->names.items;
    printer->show.style = (vp_show_style)style;
    printer->show.output = &printer->output;
    return true;
}

static PyObject *end_printing(python_printer *printer, bool printed, const vp_error *error) {
    vp_intern_free(&printer->texts);
    vp_array_free(&printer->names);
    return printed ? Py_BuildValue("") : vp_raise(error);
}

static PyObject *show_tree(PyObject *module, PyObject *arguments) {
    (void)module;
    python_printer printer = {0};
    node_place place;
    PyObject *name_of;
    int style;
    unsigned short levels;
    unsigned char indent;
    if (!PyArg_ParseTuple(arguments, "O&OOidHb", to_place, &place, &name_of, &printer.write, &style,
                          &printer.show.least_percent, &levels, &indent))
        return NULL;
    vp_error error = {0};
    bool printed = begin_printing(&printer, place, name_of, style) &&
                   vp_show_tree(&printer.show, levels, indent, &error);
    return end_printing(&printer, printed, &error);
}

static PyObject *show_flat(PyObject *module, PyObject *arguments) {
    (void)module;
    python_printer printer = {0};
    node_place place;
    PyObject *name_of;
    int style, include_callees, no_native;
    if (!PyArg_ParseTuple(arguments, "O&OOidpp", to_place, &place, &name_of, &printer.write, &style,
                          &printer.show.least_percent, &include_callees, &no_native))
        return NULL;
    vp_error error = {0};
    bool printed = begin_printing(&printer, place, name_of, style) &&
                   vp_show_flat(&printer.show, include_callees, no_native, &error);
    return end_printing(&printer, printed, &error);
}

PyMethodDef vp_tree_functions[] = {
    {"build_tree", build_tree, METH_VARARGS, NULL}, {"expand", expand, METH_VARARGS, NULL},
    {"line_hits", line_hits, METH_O, NULL},         {"show_tree", show_tree, METH_VARARGS, NULL},
    {"show_flat", show_flat, METH_VARARGS, NULL},   {0},
};
