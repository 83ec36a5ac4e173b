/* Runs in the signal handler. */
/* The frames of CPython 3.10: objects, each linked only once it is whole, and each run by a C call
 * of its own. */
#include "objects.h"

#if !VP_HAS_FRAME_STACK

enum { LONGEST_CHAIN = 1 << 20 };

static const vp_frame *open_frame(vmprof_walk *walk, const vp_frame *address, vp_frame *copy) {
    if (walk->on_thread)
        return address;
    return vmprof_walk_read(walk, address, copy, VP_FRAME_HEADER) ? copy : NULL;
}

/* The one that ends the chain is part of the thread state, and stands for no call. Its own link is
 * never initialised. */
static bool outer_record(vmprof_walk *walk, const vp_c_record *root, const vp_c_record **record) {
    return *record != root && vp_read_pointer(walk, &(*record)->previous, (void *)record) &&
           *record;
}

/* How many more C calls there are than frames. False if the frames do not reach the root. */
static bool count_surplus(vmprof_walk *walk, const vp_c_record *root, const PyThreadState *thread,
                          long *surplus) {
    long records = 0, frames = 0;
    for (const vp_c_record *record = thread->cframe;
         records < LONGEST_CHAIN && outer_record(walk, root, &record);)
        records++;
    bool root_is_generator = false, top_is_executing = false;
    for (const vp_frame *address = thread->frame; address && frames < LONGEST_CHAIN; frames++) {
        vp_frame copy;
        const vp_frame *frame = open_frame(walk, address, &copy);
        if (!frame)
            return false;
        root_is_generator = frame->f_gen;
        top_is_executing = frames ? top_is_executing : frame->f_state == FRAME_EXECUTING;
        address = frame->f_back;
    }
    *surplus = records - frames;
    /* A greenlet's chain begins with a record of its own, which runs no frame. */
    if (*surplus > 0 && vp_python_global(walk, thread, "greenlet", "greenlet"))
        --*surplus;
    /* A frame that is linked without its record has no place among the native frames. */
    if (*surplus < 0 && !top_is_executing)
        return false;
    /* While an exception is thrown into nested generators, they are not linked to the thrower. */
    return !root_is_generator || *surplus <= 0;
}

bool vp_python_walk_frames(vmprof_walk *walk, const PyThreadState *state_address,
                           const PyThreadState *thread, vp_python_step *step) {
    const vp_c_record *root = &state_address->root_cframe;
    long surplus;
    if (!thread->frame)
        return true;
    if (!count_surplus(walk, root, thread, &surplus))
        return false;
    /* A call links its record and its frame one after the other, so they are paired from the root.
     */
    const vp_c_record *record = thread->cframe;
    for (; surplus > 0; surplus--)
        outer_record(walk, root, &record);
    for (const vp_frame *address = thread->frame; address; surplus++) {
        vp_frame copy;
        PyCodeObject code_copy;
        const PyCodeObject *code;
        const vp_frame *frame = open_frame(walk, address, &copy);
        vmprof_code number =
            frame ? vp_python_code(walk, vp_frame_code(frame), &code_copy, &code) : 0;
        if (!number)
            return false;
        if (!vmprof_walk_frame(walk, number, frame->f_lasti < 0 ? 0 : (uint32_t)frame->f_lasti,
                               surplus < 0 ? 0 : (uintptr_t)record))
            break;
        vp_python_pass_frame(walk, step, address, frame, surplus < 0 ? 0 : (uintptr_t)record);
        if (surplus >= 0)
            outer_record(walk, root, &record);
        address = frame->f_back;
    }
    return true;
}

#endif
