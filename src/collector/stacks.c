#include "collector/stacks.h"

static vp_id push(vp_stacks *stacks, vp_id parent, vp_id frame) {
    uint64_t key = vp_pair(parent, frame);
    vp_id id = (vp_id)vp_map_get(&stacks->by_parent_and_frame, key);
    if (id)
        return id;
    if (stacks->by_parent_and_frame.count >= 2 * (size_t)VP_TABLE_LIMIT)
        vp_map_free(&stacks->by_parent_and_frame);
    vp_sink *sink = stacks->frames.sink;
    sink->methods->stack(sink, &(vp_stack){parent, frame});
    vp_map_put(&stacks->by_parent_and_frame, key, ++stacks->count);
    return stacks->count;
}

/* Among a VM's frames its plumbing is their own time. Without any, it is shown as one frame. */
static bool is_shown(vp_named_frame frame, const vp_stack_step *caller, bool has_vm) {
    switch (frame.role) {
    case VP_ROLE_STARTUP:
        return !has_vm || (caller->stack && caller->is_past_startup);
    case VP_ROLE_PLUMBING:
        return !has_vm && frame.id != caller->frame;
    case VP_ROLE_ACTIVITY:
        return frame.id != caller->frame;
    case VP_ROLE_IMPORTER:
        return !caller->stack;
    case VP_ROLE_GENERATED:
        return !caller->is_in_vm;
    default:
        return frame.role != VP_ROLE_OURS;
    }
}

static bool has_vm_frame(const vp_raw_frame *frames, uint32_t depth) {
    for (uint32_t i = 0; i < depth; i++)
        if (vp_raw_kind_of(frames[i]) == VP_RAW_VM)
            return true;
    return false;
}

static vp_stack_step *place_of(vp_stacks *stacks, uint64_t hash) {
    return &stacks->recent[hash % VP_COUNT(stacks->recent)];
}

/* Moves `step` on from the root, past the frames that are known together. Returns their number. */
static uint32_t recall(vp_stacks *stacks, const vp_raw_frame *frames, uint32_t depth,
                       vp_stack_step *step) {
    enum { MOST_TRIED = 256 };
    uint64_t hashes[MOST_TRIED], hash = step->hash;
    for (uint32_t i = 0; i < depth; i++)
        hashes[i % MOST_TRIED] = hash = vp_hash(hash + frames[i]);
    for (uint32_t known = depth; known && depth - known < MOST_TRIED; known--) {
        hash = hashes[(known - 1) % MOST_TRIED];
        if (place_of(stacks, hash)->hash == hash) {
            *step = *place_of(stacks, hash);
            return known;
        }
    }
    return 0;
}

vp_id vp_stacks_define(vp_stacks *stacks, vp_tracked_process *process, const vp_raw_frame *frames,
                       uint32_t depth) {
    bool has_vm = has_vm_frame(frames, depth);
    vp_stack_step step = {vp_hash(2 * process->serial + has_vm)};
    stacks->frames.process = process;
    for (uint32_t i = recall(stacks, frames, depth, &step); i < depth; i++) {
        vp_named_frame frame = vp_frames_name(&stacks->frames, frames[i]);
        /* A built-in through which importlib runs code, such as exec(), is plumbing too. */
        if (step.importer && vp_raw_kind_of(frames[i]) == VP_RAW_VM) {
            step.stack = step.importer;
            step.importer = 0;
        }
        if (frame.role == VP_ROLE_IMPORTER)
            step.importer = step.stack;
        step.has_met_vm |= vp_raw_kind_of(frames[i]) == VP_RAW_VM;
        if (frame.role == VP_ROLE_NEW_STACK && !step.has_met_vm) {
            step = (vp_stack_step){step.hash};
        } else if (is_shown(frame, &step, has_vm)) {
            step.importer = step.importer == step.stack ? step.stack : 0;
            step.stack = push(stacks, step.stack, frame.id);
            step.frame = frame.id;
        }
        step.is_past_startup |= frame.role == VP_ROLE_SHOWN || frame.role == VP_ROLE_BUILT_IN;
        if (vp_raw_kind_of(frames[i]) != VP_RAW_VM && frame.role != VP_ROLE_GENERATED)
            step.is_in_vm = frame.role == VP_ROLE_PLUMBING || frame.role == VP_ROLE_ACTIVITY ||
                            frame.role == VP_ROLE_BUILT_IN;
        step.hash = vp_hash(step.hash + frames[i]);
        *place_of(stacks, step.hash) = step;
    }
    if (step.stack)
        return step.stack;
    return push(stacks, 0,
                vp_frames_name(&stacks->frames, vp_raw(VP_RAW_NATIVE, 0, VP_MARK_NONE)).id);
}

void vp_stacks_free(vp_stacks *stacks) {
    vp_frames_forget(&stacks->frames);
    vp_map_free(&stacks->by_parent_and_frame);
}
