/* A whole profile in memory. Equal modules, functions, frames, stacks and label sets are one
 * record, so loading several inputs into one profile merges them. */
#pragma once

#include "base/array.h"
#include "profile/sink.h"

typedef struct vp_profile_index vp_profile_index;

typedef enum {
    VP_VIEW_PEAK,      /* held when all processes together held most */
    VP_VIEW_LIVE,      /* held by each process at its end */
    VP_VIEW_ALLOCATED, /* whether it was freed or not */
    VP_HEAP_VIEWS
} vp_heap_view;

/* What the samples' weights are: nanoseconds, unless profile/heap.h has made them bytes. */
typedef struct {
    bool is_bytes;
    vp_heap_view view;
    double *variances; /* by sample, in bytes squared */
} vp_metric;

typedef struct {
    /* Indexed by vp_id; item 0 of each is a blank record, so an empty table has a count of 1. */
    VP_ARRAY(vp_process) processes;
    VP_ARRAY(vp_status)
    statuses; /* one a process, with what its parent saw folded in;
               * `time_ns` is 0 where the input had none */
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
    VP_ARRAY(vp_request) requests;
    VP_ARRAY(vp_heap_change) heap_changes;
    VP_ARRAY(vp_heap_holder) heap_holders;

    vp_metric metric;
    vp_profile_index *index; /* owns the texts, and finds equal records */
} vp_profile;

/* NULL when memory ran out. */
vp_profile *vp_profile_new(void);
void vp_profile_free(vp_profile *profile);

/* A sink that adds one input to the profile; NULL when memory ran out. */
vp_sink *vp_profile_sink(vp_profile *profile);
/* Sends every record to `sink`, under the profile's own numbers, and leaves it open. */
void vp_profile_replay(const vp_profile *profile, vp_sink *sink);
/* Replays the profile into a new writer and closes it. `writer` is NULL if memory ran out. */
bool vp_profile_write(const vp_profile *profile, vp_sink *writer, vp_error *error);

/* For code that rewrites a profile. Each finds an equal record or adds a copy, and gives its
 * number; 0 when memory ran out. Numbers in the record are the profile's own, and are trusted.
 * Adding may move the table's items. */
vp_id vp_profile_add_module(vp_profile *profile, vp_module module);
vp_id vp_profile_add_function(vp_profile *profile, vp_function function);
vp_id vp_profile_add_frame(vp_profile *profile, vp_frame frame);
/* A parent that is already VP_MAX_DEPTH deep is itself the result. */
vp_id vp_profile_add_stack(vp_profile *profile, vp_stack stack);
/* `set` has at least one label. */
vp_id vp_profile_add_label_set(vp_profile *profile, vp_label_set set);
/* The set `labels`, with one label added or replaced. */
vp_id vp_profile_with_label(vp_profile *profile, vp_id labels, vp_label label);
/* A copy that lives as long as the profile; equal texts are one pointer. NULL without memory. */
const char *vp_profile_text(vp_profile *profile, const char *text);

/* NULL if the set has no such key. Equal values are one pointer. */
const char *vp_label_value(const vp_profile *profile, vp_id labels, const char *key);
bool vp_has_note(const vp_profile *profile, const char *key);

uint32_t vp_stack_depth(const vp_profile *profile, vp_id stack);
/* Writes the stack's frames, root first, and gives their count: at most VP_MAX_DEPTH. */
uint32_t vp_stack_frames(const vp_profile *profile, vp_id stack, vp_id *frames);

static inline const vp_function *vp_frame_function(const vp_profile *profile, vp_id frame) {
    return &profile->functions.items[profile->frames.items[frame].function];
}

/* The CPU view is the running samples. The wall view is every moment of every thread, so it
 * leaves out suspended tasks. */
static inline bool vp_in_view(const vp_sample *sample, bool wall) {
    return wall ? sample->state != VP_STATE_AWAITING : sample->state == VP_STATE_RUNNING;
}

/* How long before its time a sample began. Tasks that awaited side by side share its weight. Where
 * their number is unknown, the weight says nothing of when they began, and this gives 0. */
static inline uint64_t vp_sample_duration_ns(const vp_sample *sample) {
    if (sample->tasks)
        return sample->weight_ns / sample->tasks;
    return sample->state == VP_STATE_AWAITING ? 0 : sample->weight_ns;
}

/* How much weight makes the unit in which people count it: a second, or a mebibyte. */
static inline double vp_weight_unit(const vp_profile *profile) {
    return profile->metric.is_bytes ? 1 << 20 : 1e9;
}

/* Such as "running" or "gil". */
const char *vp_state_name(vp_state state);
/* Whether this is code of a VM, Python included, and not native, JIT or a marker. */
bool vp_is_vm_function(const vp_function *function);
