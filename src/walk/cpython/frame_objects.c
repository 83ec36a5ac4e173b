/* Runs in the signal handler. */
/* The frames of CPython 3.8 to 3.10. They are objects, each linked only once it is whole, and each
 * run by a C call of its own. Pairing them with those calls places them among the native frames. */
#include "walk/cpython/objects.h"

/* The C calls, from the innermost outwards. 3.10 links a record for each. Before that, they have to
 * be picked out of the native frames. */
typedef struct {
    uintptr_t record, root_record;
    const vp_walked_frame *next, *end;
    uint32_t module;
} c_calls;

static c_calls c_calls_of(const vp_py *py, const vp_py_thread *thread) {
    if (py->at->thread.record)
        return (c_calls){vp_py_live_word(py, thread->address, py->at->thread.record),
                         thread->address + (uintptr_t)py->at->thread.root_record};
    if (!py->walk->setup.native && !py->walk->setup.jit)
        return (c_calls){0};
    vmprof_walk_native_state(&py->walk->given);
    const vp_frame_buffer *native = &py->walk->buffers[0];
    return (c_calls){.next = native->frames,
                     .end = native->frames + native->count,
                     .module = vp_walk_own_module(py->walk)};
}

/* A compiler moves the rarely run parts of the evaluator out of its symbol. A frame in those is
 * known by its caller, which is at one of the few places that have been seen to call the rest. */
static bool is_evaluator(const vp_py *py, const c_calls *calls, const vp_walked_frame *native) {
    vp_cpython *python = py->python;
    if (vp_raw_kind_of(native->frame) != VP_RAW_NATIVE || !calls->module ||
        vp_raw_owner(native->frame) != calls->module)
        return false;
    uintptr_t address = python->image.bias + (uint32_t)native->frame;
    bool is_inside = address - python->evaluator < python->evaluator_size;
    if (native + 1 == calls->end || vp_raw_owner(native[1].frame) != calls->module)
        return is_inside;
    for (size_t i = 0; i < VP_PY_CALL_SITES; i++) {
        vp_raw_frame site = atomic_load_explicit(&python->call_sites[i], memory_order_relaxed);
        if (site == native[1].frame)
            return true;
        if (!site && is_inside)
            atomic_store_explicit(&python->call_sites[i], native[1].frame, memory_order_relaxed);
        if (!site)
            break;
    }
    return is_inside;
}

/* An address in the next call's C frame, or 0 after the last. */
static uintptr_t next_call(const vp_py *py, c_calls *calls) {
    for (; calls->next != calls->end; calls->next++)
        if (is_evaluator(py, calls, calls->next))
            return calls->next++->address;
    /* The record in the thread state stands for no call, and its link is never initialised. */
    uintptr_t record = calls->record;
    if (record == calls->root_record)
        return 0;
    calls->record = vp_py_word(py, record, py->at->record.previous);
    return calls->record ? record : 0;
}

static bool is_executing(const vp_py *py, uintptr_t frame) {
    int8_t state = (int8_t)vp_py_live_word(py, frame, py->at->frame.state);
    return py->minor >= 10 ? state == py->at->generator.executing : state != 0;
}

/* Sets how many of the innermost calls run no frame; or, if it is negative, how many frames have no
 * call. A call links its frame only after it has begun. False if the frames miss the root. */
static bool count_surplus(const vp_py *py, const vp_py_thread *thread, c_calls calls,
                          long *surplus) {
    vp_cycle_guard call_guard = {0}, frame_guard = {0};
    for (uintptr_t call; (call = next_call(py, &calls)) && !vp_is_endless(&call_guard, call);) {
    }
    uintptr_t root = 0;
    for (uintptr_t frame = thread->top; frame;) {
        root = frame;
        if (vp_is_endless(&frame_guard, frame) ||
            !vp_py_fetch(py, py->in_place, frame + (uintptr_t)py->at->frame.previous, &frame,
                         sizeof frame))
            return false;
    }
    *surplus = (long)call_guard.steps - (long)frame_guard.steps;
    /* A greenlet's chain of records begins with one of its own, and its C stack with its parent's.
     */
    bool has_greenlets =
        *surplus > 0 && vp_py_global(py, thread->interpreter, "greenlet", "greenlet");
    /* While an exception is thrown into nested generators, they are not linked to the thrower. */
    bool root_is_generator = vp_py_live_word(py, root, py->at->frame.generator);
    if (py->minor < 10) {
        /* Native frames may stop short of the root, so they are paired from the innermost. */
        *surplus = *surplus == 1 && !has_greenlets;
        return !root_is_generator || is_executing(py, root);
    }
    *surplus -= has_greenlets;
    /* A frame that is linked without its record has no place among the native frames. */
    if (*surplus < 0 && !is_executing(py, thread->top))
        return false;
    return !root_is_generator || *surplus <= 0;
}

bool vp_py_walk_frame_objects(vp_py *py, const vp_py_thread *thread, vp_py_step *step) {
    c_calls calls = c_calls_of(py, thread);
    long surplus;
    if (!count_surplus(py, thread, calls, &surplus))
        return false;
    for (; surplus > 0; surplus--)
        next_call(py, &calls);
    vp_py_frame frame;
    for (uintptr_t address = thread->top; address; address = frame.previous, surplus++) {
        intptr_t position;
        vmprof_code number =
            vp_py_read_frame(py, address, py->in_place, &frame) ? vp_py_code(py, frame.code) : 0;
        if (!number || !vp_py_position(py, thread, &frame, &position))
            return false;
        uintptr_t anchor = surplus < 0 ? 0 : next_call(py, &calls);
        if (!vmprof_walk_frame(&py->walk->given, number, position < 0 ? 0 : (uint32_t)position,
                               anchor))
            break;
        vp_py_pass_frame(py, step, &frame, anchor);
    }
    return true;
}
