/* Runs in the signal handler. */
#include "capture/walk.h"

#include "capture/recording.h"
#include "capture/vms.h"
#include "vm/jit.h"

static vp_raw_frame mark(vp_mark which) {
    return vp_raw(VP_RAW_NATIVE, 0, which);
}

/* Keeps the leaf's half, and makes room for the root by dropping what comes after it. */
static VP_NOINLINE void cut_middle(vp_trail *trail) {
    enum { LEAF = VP_TRAIL_FRAMES / 2, DROPPED = VP_TRAIL_FRAMES / 4 };
    vp_trail_step *gap = &trail->frames[LEAF];
    gap->frame = mark(VP_MARK_TRUNCATED);
    memmove(gap + 1, gap + 1 + DROPPED, (trail->count - LEAF - 1 - DROPPED) * sizeof *gap);
    trail->count -= DROPPED;
}

static inline bool add_step(vp_trail *trail, vp_raw_frame frame, uintptr_t address) {
    if (trail->steps >= VP_MAX_STEPS)
        return false;
    if (trail->count == VP_TRAIL_FRAMES)
        cut_middle(trail);
    bool goes_on = ++trail->steps < VP_MAX_STEPS;
    trail->frames[trail->count++] =
        (vp_trail_step){goes_on ? frame : mark(VP_MARK_TRUNCATED), address};
    return goes_on;
}

bool vmprof_walk_frame(vmprof_walk *given, vmprof_code code, uint32_t position, uintptr_t anchor) {
    vp_walk *walk = (vp_walk *)given;
    vp_raw_frame frame = vp_raw(VP_RAW_VM, code, position);
    if (!code || vp_raw_owner(frame) != code)
        frame = mark(VP_MARK_UNKNOWN);
    return walk->trail && add_step(walk->trail, frame, anchor);
}

void vmprof_walk_anchor(vmprof_walk *given, uintptr_t anchor) {
    vp_trail *trail = ((vp_walk *)given)->trail;
    if (trail && trail->count && !trail->frames[trail->count - 1].address)
        trail->frames[trail->count - 1].address = anchor;
}

bool vmprof_walk_read(vmprof_walk *given, const void *address, void *into, size_t size) {
    return vp_view_read(&((vp_walk *)given)->view, (uintptr_t)address, into, size);
}

void vmprof_walk_refresh(vmprof_walk *given) {
    vp_walk *walk = (vp_walk *)given;
    memset(walk->view.pages, 0, sizeof walk->view.pages);
    if (given->asleep)
        walk->view.copies = walk->copies;
    /* A survey answers for the code objects that it has described. */
    if (walk->surveys)
        walk->new_code_count = 0;
    if (walk->keep_up)
        walk->keep_up();
}

void vmprof_walk_name_thread(vmprof_walk *given, const char *name) {
    vp_thread_name_message *message =
        given->wants_name
            ? vp_queue_send(&vp_shared->queue, VP_MESSAGE_THREAD_NAME, sizeof *message)
            : NULL;
    if (!message)
        return;
    size_t length = strnlen(name, sizeof message->name - 1);
    memcpy(message->name, name, length);
    message->name[length] = 0;
    message->thread = ((vp_walk *)given)->thread;
}

void *vmprof_walk_scratch(vmprof_walk *given) {
    return ((vp_walk *)given)->scratch;
}

/* VP_STEP_NO_MODULE if it is no JIT code that we were told of. */
static VP_NOINLINE vp_step step_generated(vp_walk *walk, vp_cursor *cursor) {
    vp_jit_frame chain[VMPROF_MAX_INLINING];
    uint32_t frame_size;
    size_t count = vp_jit_find(vp_cursor_address(cursor), chain, VMPROF_MAX_INLINING, &frame_size);
    if (!count)
        return VP_STEP_NO_MODULE;
    while (count--) {
        vp_raw_kind kind = count ? VP_RAW_JIT_INLINED : VP_RAW_JIT;
        if (!add_step(&walk->trails[0], vp_raw(kind, chain[count].code, chain[count].position),
                      cursor->sp))
            return VP_STEP_ROOT;
    }
    return vp_unwind_step_generated(cursor, &walk->view, frame_size);
}

/* Does nothing the second time. Returns whether it has just reached the root. */
static bool walk_native(vp_walk *walk) {
    vp_trail *trail = &walk->trails[0];
    vp_cursor *cursor = walk->cursor;
    if (!cursor)
        return false;
    walk->cursor = NULL;
    bool has_jit = vp_jit_is_used();
    vp_step step;
    do {
        /* JIT code comes first, since it may have been written into a module's own memory. */
        step = has_jit ? step_generated(walk, cursor) : VP_STEP_NO_MODULE;
        if (step != VP_STEP_NO_MODULE)
            continue;
        vp_place place;
        uintptr_t sp = cursor->sp;
        step = vp_unwind_step(cursor, &walk->view, &place);
        if (step == VP_STEP_NO_MODULE && !vp_cursor_is_code(cursor, &walk->view)) {
            add_step(trail, mark(VP_MARK_UNKNOWN), sp);
            return false;
        }
        if (!add_step(trail,
                      step == VP_STEP_NO_MODULE
                          ? mark(VP_MARK_GENERATED)
                          : vp_raw(VP_RAW_NATIVE, place.module, place.address),
                      sp))
            return false;
    } while (step == VP_STEP_CALLER);
    if (step != VP_STEP_ROOT)
        add_step(trail, mark(VP_MARK_UNKNOWN), trail->frames[trail->count - 1].address);
    return step == VP_STEP_ROOT;
}

const vmprof_native_state *vmprof_walk_native_state(vmprof_walk *given) {
    vp_walk *walk = (vp_walk *)given;
    vmprof_native_state *state = &walk->native;
    if (!walk->cursor)
        return state;
    state->low = walk->cursor->sp;
    state->registers = walk->registers;
    state->register_count = vp_cursor_preserved_registers(walk->cursor, walk->registers);
    bool on_own_stack = state->low >= given->stack_low && state->low < given->stack_high;
    const vp_trail *trail = &walk->trails[0];
    state->high = walk_native(walk) || !on_own_stack ? trail->frames[trail->count - 1].address
                                                     : given->stack_high;
    return state;
}

/* Where the VM is next entered from other code, going inwards from the C frame that holds `anchor`.
 */
static uintptr_t find_callback(vp_walk *walk, uintptr_t anchor) {
    vp_place own;
    if (!vp_modules_find((uintptr_t)walk->vm->own_address, &own))
        return anchor;
    vmprof_walk_native_state(&walk->given);
    const vp_trail *trail = &walk->trails[0];
    bool has_left = false;
    for (const vp_trail_step *step = trail->frames + trail->count; step-- > trail->frames;) {
        bool is_own =
            vp_raw_kind_of(step->frame) == VP_RAW_NATIVE && vp_raw_owner(step->frame) == own.module;
        if (is_own && has_left)
            return step->address;
        has_left = !is_own && step->address < anchor;
    }
    return anchor;
}

/* A frame without an anchor runs in the same C frame as its caller. */
static void spread_anchors(vp_walk *walk) {
    vp_trail *trail = walk->trail;
    uintptr_t anchor = UINTPTR_MAX;
    for (vp_trail_step *step = trail->frames + trail->count; step-- > trail->frames;) {
        if (step->address == VMPROF_ANCHOR_CALLBACK)
            step->address = find_callback(walk, anchor);
        step->address = anchor = step->address ? step->address : anchor;
    }
}

static bool walk_vms(vp_walk *walk, bool interrupted) {
    for (unsigned i = 0; (walk->vm = vp_vm_at(i)); i++) {
        if (!walk->vm->walk || (interrupted && walk->vm->request_safe_point))
            continue;
        walk->trail = walk->trail_count < VP_MAX_TRAILS ? &walk->trails[walk->trail_count] : NULL;
        if (walk->trail)
            walk->trail->count = walk->trail->steps = 0;
        if (!walk->vm->walk(&walk->given))
            return false;
        if (walk->trail && walk->trail->count) {
            spread_anchors(walk);
            walk->trail_count++;
        }
    }
    return true;
}

void vp_walk_begin(vp_walk *walk, const vmprof_walk *given, vp_cursor *cursor) {
    walk->given = *given;
    walk->view = (vp_view){given->stack_low, given->stack_high};
    walk->view.copies = given->on_thread ? NULL : walk->copies;
    walk->codes = given->on_thread ? &vp_shared->handlers_codes : &vp_shared->collectors_codes;
    walk->overflowed = walk->surveys = false;
    walk->keep_up = NULL;
    walk->cursor = cursor;
    walk->native = (vmprof_native_state){0};
    walk->new_code_count = 0;
    walk->trail_count = 1;
    walk->trails[0].count = walk->trails[0].steps = 0;
}

bool vp_walk_thread(vp_walk *walk, const vmprof_walk *given, vp_cursor *cursor, bool interrupted,
                    vp_lost_reason *reason) {
    vp_walk_begin(walk, given, cursor);
    if (!walk_vms(walk, interrupted) || walk->overflowed) {
        *reason = walk->overflowed ? VP_LOST_OVERFLOW : VP_LOST_HALF_BUILT;
        return false;
    }
    if (!(vp_shared->flags & VMPROF_NO_NATIVE) || vp_jit_is_used())
        walk_native(walk);
    return true;
}

uint64_t vp_walk_effort(const vp_walk *walk) {
    uint64_t steps = 0;
    for (uint32_t i = 0; i < walk->trail_count; i++)
        steps += walk->trails[i].steps;
    return steps;
}

/* Stacks are written from the leaf, downwards from `next`. */
typedef struct {
    vp_raw_frame *next;
    const vp_trail_step *heads[VP_MAX_TRAILS], *ends[VP_MAX_TRAILS];
    uint32_t trail_count;
} merge;

/* Writes the VM frames whose anchors lie from `low` up to `high`, lowest first. */
static inline void merge_vm_frames(merge *state, uintptr_t low, uintptr_t high) {
    for (;;) {
        uint32_t innermost = 0;
        uintptr_t anchor = high;
        for (uint32_t i = 1; i < state->trail_count; i++)
            if (state->heads[i] < state->ends[i] && state->heads[i]->address >= low &&
                state->heads[i]->address <= anchor) {
                innermost = i;
                anchor = state->heads[i]->address;
            }
        if (!innermost)
            return;
        const vp_trail_step *head = state->heads[innermost];
        for (; head < state->ends[innermost] && head->address == anchor; head++)
            *--state->next = head->frame;
        state->heads[innermost] = head;
    }
}

vp_sample_message *vp_walk_send(vp_walk *walk) {
    enum { RED_ZONE = 128 };
    merge state = {.trail_count = walk->trail_count};
    uint32_t depth = 0;
    for (uint32_t i = 0; i < walk->trail_count; i++) {
        state.heads[i] = walk->trails[i].frames;
        state.ends[i] = state.heads[i] + walk->trails[i].count;
        depth += walk->trails[i].count;
    }
    vp_sample_message *sample = vp_queue_send(&vp_shared->queue, VP_MESSAGE_SAMPLE,
                                              sizeof *sample + depth * sizeof(vp_raw_frame));
    if (!sample)
        return NULL;
    if (vp_walk_effort(walk) > depth)
        atomic_fetch_add(&vp_shared->truncated, 1);
    sample->labels = walk->given.labels;
    sample->holder = walk->given.holder;
    sample->step = vp_shared->flags & VMPROF_NO_LOOPS ? 0 : walk->given.step;
    state.next = sample->frames + depth;
    bool keeps_native = !(vp_shared->flags & VMPROF_NO_NATIVE);
    /* A VM frame runs inside the native frame that holds its anchor. */
    for (const vp_trail_step *native = state.heads[0]; native < state.ends[0]; native++) {
        if (native + 1 < state.ends[0])
            merge_vm_frames(&state, native->address - RED_ZONE, native[1].address - 1);
        if (keeps_native || vp_raw_kind_of(native->frame) != VP_RAW_NATIVE)
            *--state.next = native->frame;
    }
    merge_vm_frames(&state, 0, UINTPTR_MAX);
    sample->depth = (uint32_t)(sample->frames + depth - state.next);
    if (sample->depth < depth)
        memmove(sample->frames, state.next, sample->depth * sizeof *state.next);
    return sample;
}
