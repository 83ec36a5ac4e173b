/* Runs in the signal handler. */
/* Finds the garbage collector at work from the interpreter's state, for where it has no symbols.
 *
 * That a collection is under way is not enough: it may have called a finalizer, which may have let
 * another thread run. So each version needs proof that this thread's top frame set it off. */
#include "objects.h"

#if VP_GC_KNOWS_ITS_FRAME

static bool is_collecting(vmprof_walk *walk, const PyThreadState *address,
                          const PyThreadState *thread, const vp_frame *top) {
    (void)walk, (void)address;
    return thread->interp->gc.frame == top;
}

#elif !VP_HAS_GIL

/* It calls no finalizer while it has the world stopped. */
static bool is_collecting(vmprof_walk *walk, const PyThreadState *address,
                          const PyThreadState *thread, const vp_frame *top) {
    (void)walk, (void)top;
    return thread->interp->stoptheworld.world_stopped &&
           thread->interp->stoptheworld.requester == address;
}

#else

static bool is_marked(vmprof_walk *walk, uintptr_t object) {
    uintptr_t link = (uintptr_t)VP_MEMBER(walk, PyGC_Head, object & ~(uintptr_t)3, _gc_prev);
    return link & _PyGC_PREV_MASK_COLLECTING;
}

/* While it looks for what is unreachable it marks objects in their lists, and runs no other code.
 */
static bool is_searching(vmprof_walk *walk, const PyInterpreterState *interpreter) {
    for (size_t i = 0; i < NUM_GENERATIONS; i++) {
        const PyGC_Head *list = &vp_generations(interpreter)[i].head;
        if (is_marked(walk, list->_gc_next) || is_marked(walk, list->_gc_prev))
            return true;
    }
    return false;
}

static bool is_collecting(vmprof_walk *walk, const PyThreadState *address,
                          const PyThreadState *thread, const vp_frame *top) {
    /* Guarded by the GIL, except among interpreters that have their own. */
    static struct {
        const PyThreadState *thread;
        const vp_frame *frame;
        const PyCodeObject *code;
        unsigned long switches;
    } proved;
    const struct _gil_runtime_state *gil = vp_gil_of(walk, thread);
    int locked;
    vp_frame frame;
    if (!gil || !vmprof_walk_read(walk, &gil->locked, &locked, sizeof locked) || locked != 1 ||
        vp_pointer_at(walk, &gil->last_holder) != address ||
        !vmprof_walk_read(walk, top, &frame, VP_FRAME_HEADER))
        return false;
    /* A frame that has set one off is no finalizer's, and no other thread has run since. */
    if (proved.thread == address && proved.frame == top && proved.code == vp_frame_code(&frame) &&
        proved.switches == gil->switch_number)
        return true;
    if (!is_searching(walk, thread->interp))
        return false;
    if (thread->interp == PyInterpreterState_Main()) {
        proved.thread = address;
        proved.frame = top;
        proved.code = vp_frame_code(&frame);
        proved.switches = gil->switch_number;
    }
    return true;
}

#endif

void vp_python_walk_garbage(vmprof_walk *walk, const PyThreadState *address,
                            const PyThreadState *thread) {
    const vp_frame *top;
    if (walk->on_thread && thread->interp->gc.collecting && vp_top_frame(walk, thread, &top) &&
        top && is_collecting(walk, address, thread, top))
        vmprof_walk_frame(walk, vp_python_marker(walk, "[garbage collection]", 2), 0,
                          vmprof_walk_native_state(walk)->low);
}
