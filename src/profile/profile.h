/* A whole profile in memory. Equal modules, functions, frames, stacks and label sets are one
 * record, so loading several inputs into one profile merges them. */
#pragma once

#include "base/array.h"
#include "profile/sink.h"

typedef struct vp_profile_index vp_profile_index;

typedef struct {
    /* Indexed by vp_id; item 0 of each is a blank record, so an empty table has a count of 1. */
    VP_ARRAY(vp_process) processes;
    VP_ARRAY(vp_status) statuses; /* one a process, with what its parent saw folded in */
    VP_ARRAY(vp_thread) threads;
    VP_ARRAY(vp_module) modules;
    VP_ARRAY(vp_function) functions;
    VP_ARRAY(vp_frame) frames;
    VP_ARRAY(vp_stack) stacks;
    VP_ARRAY(vp_label_set) label_sets;

    /* In order of arrival, from item 0. */
    VP_ARRAY(vp_sample) samples;
    VP_ARRAY(vp_memory_use) memory;
    VP_ARRAY(vp_note) notes;

    vp_profile_index *index; /* owns the texts, and finds equal records */
} vp_profile;

/* NULL when memory ran out. */
vp_profile *vp_profile_new(void);
void vp_profile_free(vp_profile *profile);

/* A sink that adds one input to the profile; NULL when memory ran out. */
vp_sink *vp_profile_sink(vp_profile *profile);
/* Sends every record to `sink`, under the profile's own numbers, and leaves it open. */
void vp_profile_replay(const vp_profile *profile, vp_sink *sink);
