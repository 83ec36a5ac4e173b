/* A profile's samples and names, as the original's reader gives them. */
#include "bindings/python/profile/views.h"

#define CAPSULE "vmprof.file"

int vp_to_file_view(PyObject *capsule, void *view) {
    return (*(vp_file_view **)view = PyCapsule_GetPointer(capsule, CAPSULE)) != NULL;
}

static void free_view(PyObject *capsule) {
    vp_file_view *view = PyCapsule_GetPointer(capsule, CAPSULE);
    vp_classic_free(&view->file);
    free(view);
}

static bool feed(vp_output *output, const void *bytes, size_t size, vp_error *error) {
    vp_classic_file *file = &((vp_file_view *)output)->file;
    if (vp_classic_feed(file, bytes, size))
        return true;
    *error = file->problem;
    return false;
}

static PyObject *new_view(vp_file_view **view) {
    *view = calloc(1, sizeof **view);
    if (!*view)
        return PyErr_NoMemory();
    vp_classic_init(&(*view)->file);
    (*view)->feeder.write = feed;
    PyObject *capsule = PyCapsule_New(*view, CAPSULE, free_view);
    if (!capsule)
        free(*view);
    return capsule;
}

/* Other formats become what `vmprof convert` would write. `content` is followed by a NUL. */
static bool feed_converted(vp_file_view *view, const uint8_t *content, size_t size,
                           vp_error *error) {
    vp_profile *profile = vp_profile_new();
    bool fed = (profile || vp_fail_memory(error)) && vp_load_bytes(profile, content, size, error) &&
               vp_classic_write(profile, &(vp_write_options){0}, &view->feeder, error);
    vp_profile_free(profile);
    return fed;
}

/* A classic file is parsed piece by piece, and never held whole. */
static bool read_pieces(vp_file_view *view, PyObject *pieces, vp_error *error) {
    vp_buffer held = {0};
    bool classic = false, more = true;
    while (more) {
        PyObject *piece = PyIter_Next(pieces);
        if (!piece)
            break;
        char *bytes;
        Py_ssize_t size;
        more = PyBytes_AsStringAndSize(piece, &bytes, &size) == 0 && PyErr_CheckSignals() == 0;
        if (more && classic) {
            more = vp_classic_feed(&view->file, (uint8_t *)bytes, (size_t)size);
        } else if (more) {
            vp_buffer_add(&held, bytes, (size_t)size);
            classic = vp_classic_recognise(held.bytes, held.size);
            more = classic ? vp_classic_feed(&view->file, held.bytes, held.size)
                           : !held.failed && held.size <= VP_MAX_INPUT;
        }
        Py_DECREF(piece);
    }
    const uint8_t *content = (const uint8_t *)vp_buffer_text(&held);
    bool ok = !PyErr_Occurred() && (!held.failed || vp_fail_memory(error)) &&
              (held.size <= VP_MAX_INPUT || vp_fail(error, "larger than a profile may be")) &&
              (classic || feed_converted(view, content, held.size, error));
    vp_buffer_free(&held);
    return ok &&
           (vp_classic_finish(&view->file) || vp_fail(error, "%s", view->file.problem.message));
}

static PyObject *parse(PyObject *module, PyObject *arguments) {
    (void)module;
    PyObject *pieces, *capsule;
    double max_gap;
    vp_file_view *view;
    if (!PyArg_ParseTuple(arguments, "Od", &pieces, &max_gap))
        return NULL;
    if (!PyIter_Check(pieces))
        return PyErr_Format(PyExc_TypeError, "an iterator of bytes is needed");
    capsule = new_view(&view);
    if (!capsule)
        return NULL;
    vp_error error = {0};
    view->file.max_gap_ns = max_gap * 1e9;
    if (!read_pieces(view, pieces, &error)) {
        Py_DECREF(capsule);
        return vp_raise(&error);
    }
    view->fractional = vp_classic_is_weighted(&view->file);
    return capsule;
}

static int64_t tag_of(PyObject *item, PyObject *classes) {
    static const int tags[] = {VP_TAG_JITTED, VP_TAG_ASSEMBLER, VP_TAG_NATIVE};
    for (size_t i = 0; !PyLong_CheckExact(item) && i < VP_COUNT(tags); i++) {
        PyObject *class = PyTuple_GetItem(classes, tags[i]);
        if (class && PyObject_IsInstance(item, class) > 0)
            return tags[i];
    }
    return VP_TAG_CODE;
}

/* Failure shows as an exception. */
static void add_sample(vp_file_view *view, PyObject *sample, PyObject *classes,
                       vp_classic_entry *entries) {
    PyObject *trace = PySequence_GetItem(sample, 0);
    PyObject *items = trace ? PySequence_Tuple(trace) : NULL;
    PyObject *weight = items ? PySequence_GetItem(sample, 1) : NULL;
    Py_ssize_t count = weight ? PyTuple_Size(items) : 0;
    if (count > VP_CLASSIC_MAX_SLOTS)
        PyErr_SetString(PyExc_ValueError, "a stack has an impossible depth");
    for (Py_ssize_t i = 0; i < count && !PyErr_Occurred(); i++) {
        PyObject *item = PyTuple_GetItem(items, i);
        entries[i].tag = tag_of(item, classes);
        entries[i].value = PyLong_AsLongLong(item);
    }
    if (weight && !PyErr_Occurred()) {
        view->fractional |= !PyLong_Check(weight);
        if (!vp_classic_add(&view->file, entries, (size_t)count, PyFloat_AsDouble(weight)))
            PyErr_NoMemory();
    }
    Py_XDECREF(trace);
    Py_XDECREF(items);
    Py_XDECREF(weight);
}

static PyObject *from_samples(PyObject *module, PyObject *arguments) {
    (void)module;
    PyObject *samples, *classes;
    int lines;
    if (!PyArg_ParseTuple(arguments, "OpO!", &samples, &lines, &PyTuple_Type, &classes))
        return NULL;
    vp_file_view *view = NULL;
    vp_classic_entry *entries = malloc(VP_CLASSIC_MAX_SLOTS * sizeof *entries);
    if (!entries)
        return PyErr_NoMemory();
    PyObject *iterator = PyObject_GetIter(samples);
    PyObject *capsule = iterator ? new_view(&view) : NULL;
    while (capsule && !PyErr_Occurred()) {
        PyObject *sample = PyIter_Next(iterator);
        if (!sample)
            break;
        view->file.mode = lines ? VP_CLASSIC_LINES : 0;
        add_sample(view, sample, classes, entries);
        Py_DECREF(sample);
    }
    free(entries);
    Py_XDECREF(iterator);
    if (PyErr_Occurred())
        Py_CLEAR(capsule);
    return capsule;
}

static PyObject *new_text(const vp_classic_file *file, uint32_t number) {
    if (!number)
        return Py_BuildValue("");
    const vp_interned *text = vp_intern_get(&file->texts, number);
    return PyUnicode_DecodeUTF8(text->bytes, (Py_ssize_t)text->size, "backslashreplace");
}

static PyObject *facts(PyObject *module, PyObject *capsule) {
    (void)module;
    vp_file_view *view;
    if (!vp_to_file_view(capsule, &view))
        return NULL;
    const vp_classic_file *file = &view->file;
    double weight = 0;
    for (size_t i = 0; i < file->samples.count; i++)
        weight += file->samples.items[i].weight;
    PyObject *meta = PyDict_New();
    for (size_t i = 0; meta && i < file->meta.count; i++)
        vp_set_item(&meta, new_text(file, file->meta.items[i].key),
                    new_text(file, file->meta.items[i].value));
    PyObject *names = meta ? PyList_New(0) : NULL;
    for (size_t i = 0; names && i < file->names.count; i++) {
        const vp_classic_name *name = &file->names.items[i];
        vp_append(&names, Py_BuildValue("y#LN", &name->marker, (Py_ssize_t)1, (long long)name->id,
                                        new_text(file, name->text)));
    }
    if (!names) {
        Py_XDECREF(meta);
        return NULL;
    }
    return Py_BuildValue(
        "{sI sI sI sI sN sN sL sL sL sn sN sd sK sz sN sN}", "version", file->version, "mode",
        file->mode, "word_size", file->word_size, "address_size", file->address_size, "big_endian",
        PyBool_FromLong(file->big_endian), "interpreter", new_text(file, file->interpreter),
        "period_us", (long long)file->period_us, "start_us", (long long)file->start_us, "end_us",
        (long long)file->end_us, "samples", (Py_ssize_t)file->samples.count, "weight",
        vp_new_count(weight, view->fractional), "lost_seconds", file->lost_ns / 1e9,
        "bytes_after_trailer", (unsigned long long)file->bytes_after_trailer, "damage",
        file->damaged ? file->problem.message : NULL, "meta", meta, "names", names);
}

/* One list for each distinct trace. Equal entries are one object, which saves much memory. */
static PyObject *new_traces(const vp_classic_file *file, PyObject *classes) {
    vp_classic_entry *entries = malloc(VP_CLASSIC_MAX_SLOTS * sizeof *entries);
    if (!entries)
        return PyErr_NoMemory();
    PyObject *traces = PyList_New(0);
    PyObject *objects = traces ? PyList_New(0) : NULL;
    vp_intern known = {0};
    for (uint32_t number = 1; objects && traces && number <= vp_intern_count(&file->traces);
         number++) {
        size_t count = vp_classic_trace(file, number, entries);
        PyObject *trace = PyList_New(0);
        for (size_t i = 0; trace && i < count; i++) {
            Py_ssize_t found = vp_intern_add(&known, &entries[i], sizeof entries[i]);
            if (found > PyList_Size(objects))
                vp_append(&objects, vp_new_entry(entries[i], classes));
            vp_append(&trace, !objects ? NULL
                              : found  ? PySequence_GetItem(objects, found - 1)
                                       : PyErr_NoMemory());
        }
        vp_append(&traces, trace);
    }
    if (!objects)
        Py_CLEAR(traces);
    Py_XDECREF(objects);
    vp_intern_free(&known);
    free(entries);
    return traces;
}

static PyObject *samples(PyObject *module, PyObject *arguments) {
    (void)module;
    vp_file_view *view;
    PyObject *classes;
    if (!PyArg_ParseTuple(arguments, "O&O!", vp_to_file_view, &view, &PyTuple_Type, &classes))
        return NULL;
    PyObject *traces = new_traces(&view->file, classes);
    PyObject *result = traces ? PyList_New(0) : NULL;
    for (size_t i = 0; result && i < view->file.samples.count; i++) {
        const vp_classic_sample *sample = &view->file.samples.items[i];
        PyObject *trace = PyList_GetItem(traces, (Py_ssize_t)sample->trace - 1);
        vp_append(&result,
                  Py_BuildValue("NNLL", PyList_GetSlice(trace, 0, VP_CLASSIC_MAX_SLOTS),
                                vp_new_count(sample->weight, view->fractional),
                                (long long)sample->thread, (long long)sample->resident_kib));
    }
    Py_XDECREF(traces);
    return result;
}

static PyObject *stamps(PyObject *module, PyObject *capsule) {
    (void)module;
    vp_file_view *view;
    PyObject *result = vp_to_file_view(capsule, &view) ? PyList_New(0) : NULL;
    for (size_t i = 0; result && i < view->file.samples.count; i++)
        vp_append(&result, view->file.version < 7
                               ? Py_BuildValue("")
                               : PyLong_FromLongLong(view->file.samples.items[i].stamp_ns));
    return result;
}

static PyObject *count(PyObject *module, PyObject *arguments) {
    (void)module;
    vp_file_view *view;
    PyObject *classes;
    long long id = 0;
    if (!PyArg_ParseTuple(arguments, "O&O!|L", vp_to_file_view, &view, &PyTuple_Type, &classes,
                          &id))
        return NULL;
    int64_t below = id;
    vp_classic_totals totals = {0};
    bool counted =
        vp_classic_count(&view->file, PyTuple_Size(arguments) > 2 ? &below : NULL, &totals);
    PyObject *counts = counted ? PyDict_New() : PyErr_NoMemory();
    for (size_t i = 0; counts && i < totals.values.count; i++)
        vp_set_item(&counts, vp_new_entry(totals.values.items[i].entry, classes),
                    vp_new_count(totals.values.items[i].count, view->fractional));
    vp_classic_totals_free(&totals);
    return counts ? Py_BuildValue("NN", counts, vp_new_count(totals.count, view->fractional))
                  : NULL;
}

PyMethodDef vp_file_functions[] = {
    {"parse", parse, METH_VARARGS, NULL},
    {"from_samples", from_samples, METH_VARARGS, NULL},
    {"facts", facts, METH_O, NULL},
    {"samples", samples, METH_VARARGS, NULL},
    {"stamps", stamps, METH_O, NULL},
    {"count", count, METH_VARARGS, NULL},
    {0},
};
