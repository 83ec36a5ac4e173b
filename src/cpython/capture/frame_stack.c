/* Runs in the signal handler. */
/* The frames of CPython 3.11 and later.
 *
 * The interpreter links frames with plain stores, in whatever order its compiler chose, so at a few
 * instructions of each call the chain leads to stale memory. Nothing is therefore read in place
 * until the thread state proves it live, and a chain counts only if it agrees with the others that
 * the interpreter keeps: of chunks, of exception states and of C records. */
#include "adapter.h"

#if VP_HAS_FRAME_STACK

typedef struct {
    vmprof_walk *walk;
    const PyThreadState *thread;
    /* The part of the frame stack that the rest of the chain can be in, and the chunk before. */
    uintptr_t low, high;
    const _PyStackChunk *next_chunk;
    const _PyErr_StackItem *exception_state; /* of the next generator outwards */
    uintptr_t c_record;                      /* of the C call that the next frame runs in */
    uintptr_t anchor;                        /* the latest */
} chain;

/* A pointer through which `address` can be read: itself, if it is live and ours, or `copy`. */
static inline const void *open_live(vmprof_walk *walk, const void *address, void *copy,
                                    size_t size) {
    return walk->on_thread ? address : vmprof_walk_read(walk, address, copy, size) ? copy : NULL;
}

static bool enter_next_chunk(chain *state, PyObject *const *top) {
    _PyStackChunk copy;
    const _PyStackChunk *address = state->next_chunk;
    const _PyStackChunk *chunk =
        address ? open_live(state->walk, address, &copy, sizeof copy) : NULL;
    if (!chunk)
        return false;
    state->low = (uintptr_t)address->data;
    state->high = top ? (uintptr_t)top : state->low + chunk->top * sizeof(PyObject *);
    /* The thread state's chunk and top are not changed at once. */
    if (state->high < state->low || state->high > (uintptr_t)address + chunk->size)
        state->high = state->low;
    state->next_chunk = chunk->previous;
    return true;
}

/* Frames are met from the top of the frame stack downwards. */
static inline bool take_from_frame_stack(chain *state, uintptr_t address) {
    if (address < state->low || address + VP_FRAME_HEADER > state->high)
        return false;
    state->high = address;
    return true;
}

static bool take_from_older_chunk(chain *state, uintptr_t address) {
    /* A chunk can hold nothing but frames that are not linked yet. */
    for (int tries = 0; tries < 3 && enter_next_chunk(state, NULL); tries++)
        if (take_from_frame_stack(state, address))
            return true;
    return false;
}

/* Generators that are not Python's own, such as Cython's, have a state there but no frame. */
static bool take_from_generators(chain *state, const vp_frame *address) {
    const _PyErr_StackItem *item = state->exception_state;
    for (int tries = 0; item && tries < 4; tries++) {
        _PyErr_StackItem copy;
        const _PyErr_StackItem *readable = open_live(state->walk, item, &copy, sizeof copy);
        if (!readable || !readable->previous_item)
            return false;
        if (vp_frame_with_exception_state(item) == address) {
            state->exception_state = readable->previous_item;
            return true;
        }
        item = readable->previous_item;
    }
    return false;
}

static inline const vp_frame *open_frame(chain *state, const vp_frame *address, vp_frame *copy) {
    vmprof_walk *walk = state->walk;
    if (take_from_frame_stack(state, (uintptr_t)address)) {
        const vp_frame *frame = open_live(walk, address, copy, VP_FRAME_HEADER);
        return frame && frame->owner == FRAME_OWNED_BY_THREAD ? frame : NULL;
    }
    if (take_from_generators(state, address))
        return open_live(walk, address, copy, VP_FRAME_HEADER);
    /* An entry frame, the top of an older chunk, or a generator that an exception is thrown into.
     */
    if (!vmprof_walk_read(walk, address, copy, VP_FRAME_HEADER))
        return NULL;
    if (copy->owner == FRAME_OWNED_BY_THREAD)
        return take_from_older_chunk(state, (uintptr_t)address) ? copy : NULL;
    return copy->owner == FRAME_OWNED_BY_FRAME_OBJECT ? NULL : copy;
}

/* Steps out of the C call that `frame` was the entry of, whose anchor it leaves in the chain. */
static bool leave_c_call(chain *state, const vp_frame *address, const vp_frame *frame) {
    state->anchor = VP_HAS_ENTRY_FRAMES ? (uintptr_t)address : state->c_record;
#if VP_HAS_C_RECORDS
    const vp_frame *caller;
    const vp_c_record *outer;
    if (!vp_read_pointer(state->walk, &((const vp_c_record *)state->c_record)->previous,
                         (void *)&outer) ||
        !vp_read_pointer(state->walk, &outer->current_frame, (void *)&caller))
        return false;
    state->c_record = (uintptr_t)outer;
    return caller == frame->previous;
#else
    (void)frame;
    return true;
#endif
}

static inline bool report(chain *state, const vp_frame *frame, uintptr_t anchor, bool *goes_on) {
    PyCodeObject copy;
    const PyCodeObject *code;
    ptrdiff_t position;
    vmprof_code number = vp_python_code(state->walk, vp_frame_code(frame), &copy, &code);
    if (!number || !vp_frame_position(state->walk, state->thread, frame, code, &position))
        return false;
    /* A call that has not begun may still have the link of an earlier one, which leads to a live
     * frame but perhaps past its caller. Trampolines never reach a first instruction. */
    if ((position >= 0 || anchor) && code->_co_firsttraceable < code->ob_base.ob_size)
        *goes_on =
            vmprof_walk_frame(state->walk, number, position < 0 ? 0 : (uint32_t)position, anchor);
    return true;
}

/* Without C records, nothing vouches for the link of an entry frame, which builds for ARM store
 * after they have made the call current. So if the call may only be beginning, that link has to
 * lead to the very top of what is left of the frame stack. */
static bool entry_is_linked(const chain *state, const vp_frame *top, const vp_frame *entry) {
#if !VP_HAS_C_RECORDS
    vmprof_walk *walk = state->walk;
    PyCodeObject code;
    vp_frame caller;
    ptrdiff_t position;
    if (!walk->on_thread ||
        (top->owner == FRAME_OWNED_BY_THREAD &&
         vp_frame_position(walk, state->thread, top, vp_frame_code(top), &position) &&
         position > 0))
        return true;
    uintptr_t address = (uintptr_t)vp_frame_caller(entry, state->thread);
    if (!address) /* The first chunk leaves its first word unused. */
        return !state->next_chunk && state->high - state->low <= sizeof(PyObject *);
    if (address < state->low || address >= state->high)
        return address != (uintptr_t)top;
    return vmprof_walk_read(walk, (const void *)address, &caller, VP_FRAME_HEADER) &&
           vmprof_walk_read(walk, vp_frame_code(&caller), &code, sizeof code) &&
           address + (size_t)code.co_framesize * sizeof(PyObject *) == state->high;
#else
    (void)state, (void)top, (void)entry;
    return true;
#endif
}

bool vp_python_walk_frames(vmprof_walk *walk, const PyThreadState *state_address,
                           const PyThreadState *thread, vp_python_step *step) {
    (void)state_address;
    const vp_frame *address;
    if (!vp_top_frame(walk, thread, &address))
        return false;
    if (!address)
        return true;
    chain state = {walk, thread, .next_chunk = thread->datastack_chunk,
                   .exception_state = thread->exc_info};
#if VP_HAS_C_RECORDS
    state.c_record = (uintptr_t)thread->cframe;
#endif
    enter_next_chunk(&state, thread->datastack_top);

    const vp_frame *top = address;
    bool at_entry = false, goes_on = true;
    for (unsigned entries_in_a_row = 0, passed = 0; address && goes_on; passed++) {
        vp_frame copy;
        const vp_frame *frame = open_frame(&state, address, &copy);
        if (!frame)
            return false;
        at_entry = vp_frame_is_entry(frame);
        if (at_entry && !leave_c_call(&state, address, frame))
            return false;
        if (at_entry && passed == 1 && !entries_in_a_row && !entry_is_linked(&state, top, frame))
            return false;
        if (at_entry && VP_HAS_ENTRY_FRAMES) {
            vmprof_walk_anchor(walk, state.anchor);
            if (++entries_in_a_row > 1000)
                return false;
        } else if (report(&state, frame, at_entry ? state.anchor : 0, &goes_on)) {
            vp_python_pass_frame(walk, step, address, frame, at_entry ? state.anchor : 0);
            entries_in_a_row = 0;
        } else {
            return false;
        }
        address = vp_frame_caller(frame, thread);
    }
    return at_entry || !goes_on;
}

#endif
