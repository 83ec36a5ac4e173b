/* Runs in the signal handler. */
/* One sample of one thread: what it waits for, its name, its labels and its frames. */
#include "profile/records.h"
#include "walk/cpython/asyncio.h"

/* Any numbers will do to stand for these names, as the other markers have hashes. */
enum { GARBAGE_MARKER = 2, SHUTDOWN_MARKER };

static void note_wait_for_gil(const vp_py *py, const vp_py_thread *thread) {
    vmprof_walk *walk = &py->walk->given;
    uintptr_t gil = vp_py_gil(py, thread);
    if (!gil || walk->wait_address - gil >= (uintptr_t)py->at->gil.size)
        return;
    walk->wait = VMPROF_WAIT_GIL;
    /* Another thread's state could be freed while it is read in place. */
    if (walk->on_thread && !py->walk->setup.copies)
        return;
    uintptr_t holder = vp_py_word(py, gil, py->at->gil.holder);
    walk->holder = vp_py_as_long(py, vp_py_word(py, holder, py->at->thread.id));
}

/* Gives it threading.Thread.name, which the OS is told late, in part or never. */
static void name_thread(const vp_py *py, const vp_py_thread *thread) {
    /* An int of this size is its own hash. */
    uintptr_t object = vp_py_item_by_hash(
        py, vp_py_global(py, thread->interpreter, "threading", "_active"), py->walk->given.thread);
    uintptr_t name = vp_py_attribute(py, object, "_name");
    char text[VMPROF_THREAD_NAME_SIZE] = "";
    /* A thread that C code began is better known by the name that it gave itself. */
    if (vp_py_type_of(py, name) == py->the->text_type && vp_py_text(py, name, text, sizeof text) &&
        memcmp(text, "Dummy-", strlen("Dummy-")) != 0)
        vmprof_walk_name_thread(&py->walk->given, text);
}

static bool walk_frames(vp_py *py, const vp_py_thread *thread, vp_py_step *step) {
    vmprof_walk *walk = &py->walk->given;
    if (vp_py_is_interrupted(py) && vp_py_is_collecting(py, thread))
        vmprof_walk_frame(walk, vp_py_marker(py, VP_GARBAGE_MARKER, GARBAGE_MARKER), 0,
                          vmprof_walk_native_state(walk)->low);
    return py->minor >= 11 ? vp_py_walk_frame_stack(py, thread, step)
                           : vp_py_walk_frame_objects(py, thread, step);
}

static bool walk_thread(vp_py *py) {
    vmprof_walk *walk = &py->walk->given;
    vp_py_thread thread;
    if (!vp_py_find_thread(py, &thread))
        return false;
    if (!thread.address)
        return true;
    if (walk->wait_address)
        note_wait_for_gil(py, &thread);
    if (walk->wait == VMPROF_WAIT_LOCK && walk->asleep)
        vp_py_find_lock_holder(py, &thread);
    if (walk->wants_name)
        name_thread(py, &thread);
    vp_py_labels labels =
        vp_py_labels_in(py, vp_py_live_word(py, thread.address, py->at->thread.context));
    if (labels.set)
        walk->labels = labels.set;
    py->walk->request = labels.request;
    vp_py_step step = {0};
    bool in_loop = vp_py_find_step(py, &thread, &step);
    if (thread.top && !walk_frames(py, &thread, &step))
        return false;
    /* A loop counts its steps by entering a context for each. */
    if (in_loop && (step.is_under_way || !walk->asleep))
        walk->step = vp_py_live_word(py, thread.address, py->at->thread.context_version);
    return true;
}

bool vp_py_walk(vp_walker *self, vmprof_walk *walk) {
    vp_py py = vp_py_begin(self, walk);
    if (!vp_py_check(&py) || (walk->on_thread && !vp_cpython_is_loaded(py.python)))
        return true;
    py.in_place = walk->on_thread;
    if (!walk_thread(&py))
        return false;
    if (vp_py_is_shutting_down(&py))
        vmprof_walk_frame(walk, vp_py_marker(&py, VP_SHUTDOWN_MARKER, SHUTDOWN_MARKER), 0, 0);
    return true;
}
