/* Turns the frames that a handler saw into a stack of the sink, without the plumbing. For the
 * collector. */
#pragma once

#include "capture/frames.h"

typedef struct {
    vp_raw_frame raw;
    vp_id stack, frame; /* up to and with this raw frame, and the last frame shown in it */
} vp_stack_step;

typedef struct {
    vp_frames frames;
    vp_map by_parent_and_frame;
    vp_id count;
    /* Most of a stack is usually that of the sample before it. */
    VP_ARRAY(vp_stack_step) previous;
    bool previous_has_vm;
} vp_stacks;

vp_id vp_stacks_define(vp_stacks *stacks, const vp_raw_frame *frames, uint32_t depth);
void vp_stacks_free(vp_stacks *stacks);
