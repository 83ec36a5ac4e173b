/* Runs in the signal handler. */
/* Finds the garbage collector at work from the interpreter's state, for where it has no symbols.
 *
 * That a collection is under way is not enough: it may have called a finalizer, which may have let
 * another thread run. So each version needs proof that this thread's top frame set it off. */
#include "walk/cpython/objects.h"

/* An object's two links lie before it, with flags in their low bits. */
enum { NEXT = 0, PREVIOUS = sizeof(uintptr_t), FLAGS = 3, BEING_COLLECTED = 2 };

static bool is_marked(const vp_py *py, uintptr_t links) {
    return vp_py_word(py, links & ~(uintptr_t)FLAGS, PREVIOUS) & BEING_COLLECTED;
}

/* While it looks for what is unreachable it marks objects in their lists, and runs no other code.
 */
static bool is_searching(const vp_py *py, uintptr_t gc) {
    enum { GENERATIONS = 3 };
    for (int i = 0; i < GENERATIONS; i++) {
        int32_t list = py->at->gc.generations + i * py->at->gc.generation_size;
        if (is_marked(py, vp_py_live_word(py, gc, list + NEXT)) ||
            is_marked(py, vp_py_live_word(py, gc, list + PREVIOUS)))
            return true;
    }
    return false;
}

static bool collects_under_gil(const vp_py *py, const vp_py_thread *thread, uintptr_t gc) {
    const vp_py_layout *at = py->at;
    uintptr_t gil = vp_py_gil(py, thread), code = vp_py_word(py, thread->top, at->frame.code);
    uintptr_t switches = vp_py_as_long(py, vp_py_word(py, gil, at->gil.switches));
    if (vp_py_int(py, gil, at->gil.locked) != 1 ||
        vp_py_word(py, gil, at->gil.holder) != thread->address || !code)
        return false;
    /* A frame that has set one off is no finalizer's, if no other thread has run since. */
    uint64_t frame =
        vp_py_mix(vp_py_mix(vp_py_mix(vp_hash(thread->address), thread->top), code), switches);
    uint64_t *proved = &py->python->collecting_frames[frame % VP_PY_COLLECTING_FRAMES];
    /* Another interpreter may have a GIL of its own, which does not guard the table. */
    bool is_main = thread->interpreter == vp_py_runtime_word(py, at->runtime.main);
    if (is_main && *proved == frame)
        return true;
    if (!is_searching(py, gc))
        return false;
    if (is_main)
        *proved = frame;
    return true;
}

bool vp_py_is_collecting(const vp_py *py, const vp_py_thread *thread) {
    const vp_py_layout *at = py->at;
    uintptr_t gc = at->runtime.gc ? py->the->runtime + (uintptr_t)at->runtime.gc
                                  : thread->interpreter + (uintptr_t)at->interpreter.gc;
    if (!(int32_t)vp_py_live_word(py, gc, at->gc.collecting))
        return false;
    if (at->gc.frame)
        return vp_py_live_word(py, gc, at->gc.frame) == thread->top;
    if (!py->python->build.free_threaded)
        return collects_under_gil(py, thread, gc);
    /* It calls no finalizer while it has the world stopped. */
    return (uint8_t)vp_py_live_word(py, thread->interpreter, at->interpreter.world_stopped) &&
           vp_py_live_word(py, thread->interpreter, at->interpreter.world_stopper) ==
               thread->address;
}
