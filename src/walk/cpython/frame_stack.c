/* Runs in the signal handler. */
/* The frames of CPython 3.11 and later.
 *
 * The interpreter links frames with plain stores, in whatever order its compiler chose, so at a few
 * instructions of each call the chain leads to stale memory. Nothing is therefore read in place
 * until the thread state proves it live, and a chain counts only if it agrees with the others that
 * the interpreter keeps: of chunks, of exception states and of C records. */
#include "walk/cpython/objects.h"

typedef struct {
    vp_py *py;
    const vp_py_thread *thread;
    /* The part of the frame stack that the rest of the chain can be in, and the chunk before. */
    uintptr_t low, high, next_chunk;
    uintptr_t exception_state; /* of the next generator outwards */
    uintptr_t c_record;        /* until 3.12: of the C call that the next frame runs in */
    uintptr_t base_frame;      /* from 3.15: the one that stands for the end of the chain */
    vp_cycle_guard guard;
} chain;

/* `top` is 0 for any chunk but the newest, which does not know its own. */
static VP_ALWAYS_INLINE bool enter_next_chunk(chain *state, uintptr_t top) {
    const vp_py *py = state->py;
    uintptr_t chunk = state->next_chunk;
    uintptr_t size = chunk ? vp_py_live_word(py, chunk, py->at->chunk.size) : 0;
    if (!size)
        return false;
    state->low = chunk + (uintptr_t)py->at->chunk.data;
    state->high =
        top ? top : state->low + vp_py_live_word(py, chunk, py->at->chunk.top) * sizeof(uintptr_t);
    /* The thread state's chunk and top are not changed at once. */
    if (state->high < state->low || state->high > chunk + size)
        state->high = state->low;
    state->next_chunk = vp_py_live_word(py, chunk, py->at->chunk.previous);
    return true;
}

/* Frames are met from the top of the frame stack downwards. So this proves that one is live, and
 * also that the chain has no cycle. */
static inline bool take_from_frame_stack(chain *state, uintptr_t address) {
    if (address < state->low || address + (uintptr_t)state->py->at->frame.locals > state->high)
        return false;
    state->high = address;
    return true;
}

static bool take_from_older_chunk(chain *state, uintptr_t address) {
    /* A chunk or two may hold nothing but frames that are not linked yet. */
    enum { CHUNKS_TRIED = 3 };
    for (int tries = 0; tries < CHUNKS_TRIED && enter_next_chunk(state, 0); tries++)
        if (take_from_frame_stack(state, address))
            return true;
    return false;
}

static bool take_from_generators(chain *state, uintptr_t address) {
    /* Generators that are not Python's own, such as Cython's, have a state there but no frame. */
    enum { STATES_TRIED = 4 };
    const vp_py_layout *at = state->py->at;
    uintptr_t item = state->exception_state;
    for (int tries = 0; item && tries < STATES_TRIED; tries++) {
        uintptr_t previous = vp_py_live_word(state->py, item, at->exception.previous);
        uintptr_t generator = item - (uintptr_t)at->generator.exception;
        if (previous && generator + (uintptr_t)at->generator.frame == address) {
            state->exception_state = previous;
            return true;
        }
        item = previous;
    }
    return false;
}

static inline bool open_frame(chain *state, uintptr_t address, vp_py_frame *frame) {
    const vp_py *py = state->py;
    bool is_on_stack = take_from_frame_stack(state, address);
    /* In place, the frame stack can be trusted to be finite. */
    if (!(is_on_stack && py->in_place) && vp_is_endless(&state->guard, address))
        return false;
    bool is_proved = is_on_stack || take_from_generators(state, address);
    if (!vp_py_read_frame(py, address, is_proved && py->in_place, frame))
        return false;
    if (is_proved)
        return !is_on_stack || frame->owner == py->at->frame.owned_by_thread;
    /* It is an entry frame, the top of an older chunk, or a generator that is being thrown into. */
    if (frame->owner == py->at->frame.owned_by_thread)
        return take_from_older_chunk(state, address);
    return frame->owner != py->at->frame.owned_by_object;
}

/* One C call of the interpreter runs many frames. In 3.11 the outermost of them is marked, and
 * later versions put a frame of the C call's own under it, on the C stack. */
static inline bool is_entry(const vp_py *py, const vp_py_frame *frame) {
    return frame->is_marked || frame->owner > py->at->frame.owned_by_object;
}

/* The record of the next C call outwards must name the same caller as the entry frame does. */
static bool leave_c_record(chain *state, const vp_py_frame *entry) {
    const vp_py *py = state->py;
    uintptr_t caller;
    state->c_record = vp_py_word(py, state->c_record, py->at->record.previous);
    return state->c_record &&
           vp_py_read(py, state->c_record + (uintptr_t)py->at->record.frame, &caller,
                      sizeof caller) &&
           caller == entry->previous;
}

static inline uintptr_t caller_of(const chain *state, const vp_py_frame *frame) {
    return frame->previous == state->base_frame ? 0 : frame->previous;
}

static inline bool report(chain *state, const vp_py_frame *frame, uintptr_t anchor,
                          intptr_t *position, bool *goes_on) {
    vp_py *py = state->py;
    vmprof_code number = vp_py_code(py, frame->code);
    if (!number || !vp_py_position(py, state->thread, frame, position))
        return false;
    bool is_trampoline = (int32_t)vp_py_live_word(py, frame->code, py->at->code.first_traceable) >=
                         (intptr_t)vp_py_live_word(py, frame->code, py->at->object.size);
    /* A call that has not begun may still have the link of an earlier one, which leads to a live
     * frame but perhaps past its caller. */
    if ((*position >= 0 || anchor) && !is_trampoline)
        *goes_on = vmprof_walk_frame(&py->walk->given, number,
                                     *position < 0 ? 0 : (uint32_t)*position, anchor);
    return true;
}

/* Without C records, nothing vouches for the link of an entry frame, which builds for ARM store
 * after they have made the call current. So if the call may only be beginning, that link has to
 * lead to the very top of what is left of the frame stack. */
static bool entry_is_linked(const chain *state, const vp_py_frame *entry) {
    const vp_py *py = state->py;
    uintptr_t address = caller_of(state, entry);
    vp_py_frame caller;
    if (!address) /* The first chunk leaves its first word unused. */
        return !state->next_chunk && state->high - state->low <= sizeof(uintptr_t);
    if (address < state->low || address >= state->high)
        return address != state->thread->top;
    if (!vp_py_read_frame(py, address, false, &caller))
        return false;
    size_t words = (uint32_t)vp_py_int(py, caller.code, py->at->code.frame_size);
    return address + words * sizeof(uintptr_t) == state->high;
}

bool vp_py_walk_frame_stack(vp_py *py, const vp_py_thread *thread, vp_py_step *step) {
    const vp_py_layout *at = py->at;
    chain state = {py, thread, .next_chunk = vp_py_live_word(py, thread->address, at->thread.chunk),
                   .exception_state = vp_py_live_word(py, thread->address, at->thread.exception)};
    if (at->thread.record)
        state.c_record = vp_py_live_word(py, thread->address, at->thread.record);
    if (at->thread.base_frame)
        state.base_frame = vp_py_live_word(py, thread->address, at->thread.base_frame);
    enter_next_chunk(&state, vp_py_live_word(py, thread->address, at->thread.chunk_top));

    bool at_entry = false, goes_on = true;
    uintptr_t doubtful_entry = 0;
    vp_py_frame frame;
    for (uintptr_t address = thread->top; address && goes_on; address = caller_of(&state, &frame)) {
        if (!open_frame(&state, address, &frame))
            return false;
        uintptr_t anchor = 0;
        at_entry = is_entry(py, &frame);
        if (at_entry) {
            anchor = py->minor >= 12 ? address : state.c_record;
            if (at->thread.record ? !leave_c_record(&state, &frame)
                                  : address == doubtful_entry && !entry_is_linked(&state, &frame))
                return false;
            if (py->minor >= 12) {
                vmprof_walk_anchor(&py->walk->given, anchor);
                continue;
            }
        }
        intptr_t position;
        if (!report(&state, &frame, anchor, &position, &goes_on))
            return false;
        vp_py_pass_frame(py, step, &frame, anchor);
        if (address == thread->top && vp_py_is_interrupted(py) &&
            (frame.owner != at->frame.owned_by_thread || position <= 0))
            doubtful_entry = frame.previous;
    }
    return at_entry || !goes_on;
}
