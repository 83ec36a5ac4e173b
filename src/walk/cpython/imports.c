/* Runs in the signal handler. */
/* Names the module that a thread is importing. Each import that has work to do passes through one
 * function of importlib's, whose first argument is the module's full name. */
#include "profile/records.h"
#include "walk/cpython/objects.h"

static bool begins_import(const vp_py *py, uintptr_t code) {
    return vp_py_text_is(py, vp_py_word(py, code, py->at->code.name), "_find_and_load") &&
           vp_py_text_is(py, vp_py_word(py, code, py->at->code.file),
                         "<frozen importlib._bootstrap>");
}

void vp_py_look_for_import(const vp_py *py, uintptr_t code) {
    if (begins_import(py, code))
        atomic_store(vp_py_import_slot(py, code), code);
}

void vp_py_mark_import(const vp_py *py, const vp_py_frame *frame, uintptr_t anchor) {
    enum { START = sizeof VP_IMPORT_MARKER - 1, LONGEST = 160 };
    char name[LONGEST] = VP_IMPORT_MARKER;
    uintptr_t module = vp_py_value(py, frame->address + (uintptr_t)py->at->frame.locals, 0);
    /* The code may have died with its interpreter, and left its address to other code. */
    if (!begins_import(py, frame->code) || vp_py_type_of(py, module) != py->the->text_type ||
        !vp_py_text(py, module, name + START, sizeof name - START - 1))
        return;
    size_t size = strlen(name);
    memcpy(name + size, "]", sizeof "]");
    vmprof_walk_frame(&py->walk->given, vp_py_marker(py, name, vp_py_mix_bytes(0, name, size)), 0,
                      anchor);
}
