/* Turns the frames that a handler saw into a stack of the sink, without the plumbing. */
#pragma once

#include "collector/frames.h"

/* What the raw frames from the root up to some frame came to. */
typedef struct {
    uint64_t hash;
    vp_id stack, frame; /* `frame` is the last one that is shown */
    bool has_met_vm;    /* in a frame of the program that it runs */
    bool is_in_vm;      /* the last native frame is one of a VM's own */
    /* While at most one frame has been shown since the last of importlib's: the stack up to there.
     */
    vp_id importer;
    bool is_past_startup; /* a marker at the root lies under even the C library's first frames */
} vp_stack_step;

typedef struct {
    vp_frames frames;
    vp_map by_parent_and_frame;
    vp_id count;
    /* All but the last few frames of a stack have usually been seen together before. */
    vp_stack_step recent[1 << 13];
} vp_stacks;

vp_id vp_stacks_define(vp_stacks *stacks, vp_tracked_process *process, const vp_raw_frame *frames,
                       uint32_t depth);
void vp_stacks_free(vp_stacks *stacks);
