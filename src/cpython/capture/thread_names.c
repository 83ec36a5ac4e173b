/* Runs in the signal handler. */
/* threading.Thread.name, which the OS is told late, in part or never. */
#include "objects.h"

void vp_python_name_thread(vmprof_walk *walk, const PyThreadState *thread) {
    /* An int of this size is its own hash. */
    const PyObject *object = vp_python_item_by_hash(
        walk, vp_python_global(walk, thread, "threading", "_active"), (Py_hash_t)walk->thread);
    const PyObject *name = vp_python_attribute(walk, object, "_name");
    char text[VMPROF_THREAD_NAME_SIZE];
    /* A thread that C code began is better known by the name that it gave itself. */
    if (vp_type_of(walk, name) == &PyUnicode_Type &&
        vp_python_text(walk, name, text, sizeof text) &&
        strncmp(text, "Dummy-", strlen("Dummy-")) != 0)
        vmprof_walk_name_thread(walk, text);
}
