/* Runs in the signal handler. */
#include "walk/walk.h"

static vp_raw_frame mark(vp_mark which) {
    return vp_raw(VP_RAW_NATIVE, 0, which);
}

/* Keeps the leaf's half, and makes room for the root by dropping what comes after it. */
static VP_NOINLINE void cut_middle(vp_frame_buffer *buffer) {
    enum { LEAF = VP_BUFFER_FRAMES / 2, DROPPED = VP_BUFFER_FRAMES / 4 };
    vp_walked_frame *gap = &buffer->frames[LEAF];
    gap->frame = mark(VP_MARK_TRUNCATED);
    memmove(gap + 1, gap + 1 + DROPPED, (buffer->count - LEAF - 1 - DROPPED) * sizeof *gap);
    buffer->count -= DROPPED;
}

static inline bool add_step(vp_frame_buffer *buffer, vp_raw_frame frame, uintptr_t address) {
    if (buffer->steps >= VP_MAX_STEPS)
        return false;
    if (buffer->count == VP_BUFFER_FRAMES)
        cut_middle(buffer);
    bool goes_on = ++buffer->steps < VP_MAX_STEPS;
    buffer->frames[buffer->count++] =
        (vp_walked_frame){goes_on ? frame : mark(VP_MARK_TRUNCATED), address};
    return goes_on;
}

bool vmprof_walk_frame(vmprof_walk *given, vmprof_code code, uint32_t position, uintptr_t anchor) {
    vp_walk *walk = (vp_walk *)given;
    vp_raw_frame frame = vp_raw(VP_RAW_VM, code, position);
    if (!code || vp_raw_owner(frame) != code)
        frame = mark(VP_MARK_UNKNOWN);
    return walk->buffer && add_step(walk->buffer, frame, anchor);
}

void vmprof_walk_anchor(vmprof_walk *given, uintptr_t anchor) {
    vp_frame_buffer *buffer = ((vp_walk *)given)->buffer;
    if (buffer && buffer->count && !buffer->frames[buffer->count - 1].address)
        buffer->frames[buffer->count - 1].address = anchor;
}

bool vmprof_walk_read(vmprof_walk *given, const void *address, void *into, size_t size) {
    return vp_memory_read(&((vp_walk *)given)->memory, (uintptr_t)address, into, size);
}

void vmprof_walk_refresh(vmprof_walk *given) {
    vp_walk *walk = (vp_walk *)given;
    memset(walk->memory.pages, 0, sizeof walk->memory.pages);
    if (given->asleep)
        walk->memory.copies = walk->setup.copies;
    if (!walk->scans_tasks)
        return;
    /* A scan answers for the code objects that it has described. */
    walk->new_code_count = 0;
    if (walk->setup.client->yield)
        walk->setup.client->yield(walk);
}

void vmprof_walk_name_thread(vmprof_walk *given, const char *name) {
    vp_walk *walk = (vp_walk *)given;
    if (given->wants_name)
        walk->setup.client->name_thread(walk, name);
}

void vmprof_walk_suspended(vmprof_walk *given, uint32_t count) {
    vp_walk *walk = (vp_walk *)given;
    if (!walk->scans_tasks)
        return;
    if (walk->buffer->count)
        walk->setup.client->found_tasks(walk, count);
    walk->buffer->count = walk->buffer->steps = 0;
}

void *vmprof_walk_scratch(vmprof_walk *given) {
    return ((vp_walk *)given)->scratch;
}

/* VP_STEP_NO_MODULE if it is no JIT code that we were told of. */
static VP_NOINLINE vp_step step_generated(vp_walk *walk, vp_cursor *cursor) {
    vp_jit_frame chain[VMPROF_MAX_INLINING];
    uint32_t frame_size;
    size_t count = walk->setup.client->find_jit(vp_cursor_address(cursor), chain,
                                                VMPROF_MAX_INLINING, &frame_size);
    if (!count)
        return VP_STEP_NO_MODULE;
    while (count--) {
        vp_raw_kind kind = count ? VP_RAW_JIT_INLINED : VP_RAW_JIT;
        if (!add_step(&walk->buffers[0], vp_raw(kind, chain[count].code, chain[count].position),
                      cursor->sp))
            return VP_STEP_ROOT;
    }
    return vp_unwind_step_generated(cursor, &walk->memory, frame_size);
}

/* Does nothing the second time. Returns whether it has just reached the root. */
static bool walk_native(vp_walk *walk) {
    vp_frame_buffer *buffer = &walk->buffers[0];
    vp_cursor *cursor = walk->cursor;
    if (!cursor)
        return false;
    walk->cursor = NULL;
    vp_step step;
    do {
        /* JIT code comes first, since it may have been written into a module's own memory. */
        step = walk->setup.jit ? step_generated(walk, cursor) : VP_STEP_NO_MODULE;
        if (step != VP_STEP_NO_MODULE)
            continue;
        vp_place place;
        uintptr_t sp = cursor->sp;
        step = vp_unwind_step(cursor, &walk->memory, &place);
        vp_raw_frame frame;
        if (step == VP_STEP_NO_MODULE) {
            step = vp_walk_generated(walk, cursor, &frame);
        } else {
            frame = vp_raw(VP_RAW_NATIVE, place.module, place.address);
            step = step == VP_STEP_LOST ? vp_walk_frame_pointer(walk, cursor) : step;
        }
        if (step == VP_STEP_NO_MODULE) {
            add_step(buffer, mark(VP_MARK_UNKNOWN), sp);
            return false;
        }
        if (!add_step(buffer, frame, sp))
            return false;
    } while (step == VP_STEP_CALLER);
    if (step != VP_STEP_ROOT)
        add_step(buffer, mark(VP_MARK_UNKNOWN), buffer->frames[buffer->count - 1].address);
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
    const vp_frame_buffer *buffer = &walk->buffers[0];
    state->high = walk_native(walk) || !on_own_stack ? buffer->frames[buffer->count - 1].address
                                                     : given->stack_high;
    return state;
}

uint32_t vp_walk_own_module(vp_walk *walk) {
    vp_place own;
    return vp_modules_find_in(&walk->memory, walk->walker->own_address, &own) ? own.module : 0;
}

/* Where the VM is next entered from other code, going inwards from the C frame that holds `anchor`.
 */
static uintptr_t find_callback(vp_walk *walk, uintptr_t anchor) {
    uint32_t own = vp_walk_own_module(walk);
    if (!own)
        return anchor;
    vmprof_walk_native_state(&walk->given);
    const vp_frame_buffer *buffer = &walk->buffers[0];
    bool has_left = false;
    for (const vp_walked_frame *step = buffer->frames + buffer->count; step-- > buffer->frames;) {
        bool is_own =
            vp_raw_kind_of(step->frame) == VP_RAW_NATIVE && vp_raw_owner(step->frame) == own;
        if (is_own && has_left)
            return step->address;
        has_left = !is_own && step->address < anchor;
    }
    return anchor;
}

/* A frame without an anchor runs in the same C frame as its caller. */
static void spread_anchors(vp_walk *walk) {
    vp_frame_buffer *buffer = walk->buffer;
    uintptr_t anchor = UINTPTR_MAX;
    for (vp_walked_frame *step = buffer->frames + buffer->count; step-- > buffer->frames;) {
        if (step->address == VMPROF_ANCHOR_CALLBACK)
            step->address = find_callback(walk, anchor);
        step->address = anchor = step->address ? step->address : anchor;
    }
}

static void begin_buffer(vp_walk *walk, vp_walker *walker) {
    walk->walker = walker;
    walk->buffer = walk->buffer_count < VP_MAX_BUFFERS ? &walk->buffers[walk->buffer_count] : NULL;
    if (walk->buffer)
        walk->buffer->count = walk->buffer->steps = 0;
}

static bool walk_vms(vp_walk *walk, bool interrupted) {
    vp_walker *walker;
    for (unsigned i = 0; (walker = vp_walker_at(walk->setup.walkers, i)); i++) {
        if (!walker->methods->walk || (interrupted && walker->methods->request_safe_point))
            continue;
        begin_buffer(walk, walker);
        if (!walker->methods->walk(walker, &walk->given))
            return false;
        if (walk->buffer && walk->buffer->count) {
            spread_anchors(walk);
            walk->buffer_count++;
        }
    }
    return true;
}

void vp_walk_begin(vp_walk *walk, const vp_walk_setup *setup, const vmprof_walk *given,
                   uint64_t tid) {
    walk->given = *given;
    walk->setup = *setup;
    walk->tid = tid;
    walk->memory = (vp_memory_reader){given->stack_low, given->stack_high,
                                      given->on_thread ? NULL : setup->copies, setup->source};
    walk->overflowed = walk->scans_tasks = walk->has_sized_perf_map = false;
    walk->request = walk->perf_map_size = 0;
    walk->lock = 0;
    walk->cursor = NULL;
    walk->native = (vmprof_native_state){0};
    walk->new_code_count = 0;
    walk->buffer_count = 1;
    walk->buffers[0].count = walk->buffers[0].steps = 0;
}

bool vp_walk_thread(vp_walk *walk, vp_cursor *cursor, bool interrupted) {
    walk->cursor = cursor;
    if (!walk_vms(walk, interrupted) || walk->overflowed)
        return false;
    if (walk->setup.native || walk->setup.jit)
        walk_native(walk);
    return true;
}

bool vp_walk_tasks(vp_walk *walk, vp_walker *walker, bool anew) {
    walk->scans_tasks = true;
    begin_buffer(walk, walker);
    walk->buffer_count++;
    return walker->methods->scan_tasks(walker, &walk->given, anew);
}

uint64_t vp_walk_steps(const vp_walk *walk) {
    uint64_t steps = 0;
    for (uint32_t i = 0; i < walk->buffer_count; i++)
        steps += walk->buffers[i].steps;
    return steps;
}

uint32_t vp_walk_depth(const vp_walk *walk) {
    uint32_t depth = 0;
    for (uint32_t i = 0; i < walk->buffer_count; i++)
        depth += walk->buffers[i].count;
    return depth;
}

/* Stacks are written from the leaf, downwards from `next`. */
typedef struct {
    vp_raw_frame *next;
    const vp_walked_frame *heads[VP_MAX_BUFFERS], *ends[VP_MAX_BUFFERS];
    uint32_t buffer_count;
} merge;

/* Writes the VM frames whose anchors lie from `low` up to `high`, lowest first. */
static inline void merge_vm_frames(merge *state, uintptr_t low, uintptr_t high) {
    for (;;) {
        uint32_t innermost = 0;
        uintptr_t anchor = high;
        for (uint32_t i = 1; i < state->buffer_count; i++)
            if (state->heads[i] < state->ends[i] && state->heads[i]->address >= low &&
                state->heads[i]->address <= anchor) {
                innermost = i;
                anchor = state->heads[i]->address;
            }
        if (!innermost)
            return;
        const vp_walked_frame *head = state->heads[innermost];
        for (; head < state->ends[innermost] && head->address == anchor; head++)
            *--state->next = head->frame;
        state->heads[innermost] = head;
    }
}

uint32_t vp_walk_merge(const vp_walk *walk, vp_raw_frame *frames) {
    enum { RED_ZONE = 128 };
    vp_raw_frame *end = frames + vp_walk_depth(walk);
    merge state = {.next = end, .buffer_count = walk->buffer_count};
    for (uint32_t i = 0; i < walk->buffer_count; i++) {
        state.heads[i] = walk->buffers[i].frames;
        state.ends[i] = state.heads[i] + walk->buffers[i].count;
    }
    /* A VM frame runs inside the native frame that holds its anchor. */
    for (const vp_walked_frame *native = state.heads[0]; native < state.ends[0]; native++) {
        if (native + 1 < state.ends[0])
            merge_vm_frames(&state, native->address - RED_ZONE, native[1].address - 1);
        if (walk->setup.native || vp_raw_kind_of(native->frame) != VP_RAW_NATIVE)
            *--state.next = native->frame;
    }
    merge_vm_frames(&state, 0, UINTPTR_MAX);
    size_t depth = (size_t)(end - state.next);
    if (state.next > frames)
        memmove(frames, state.next, depth * sizeof *frames);
    return (uint32_t)depth;
}
