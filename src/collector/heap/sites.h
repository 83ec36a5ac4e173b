/* Where blocks were allocated, and the changes there that are yet to be written. */
#pragma once

#include "collector/process.h"

/* A thread's place, as the recorder has sent it. */
typedef struct {
    vp_tracked_thread *thread;
    const vp_raw_frame *frames;
    uint32_t depth;
    vmprof_labels labels;
} vp_raw_place;

/* One thread, stack, set of labels and allocator. */
typedef struct {
    vp_heap_change change; /* with the sink's numbers, and what the step under way adds up to */
    vp_heap_amount held;   /* as the sink knows it */
    size_t references;
    bool is_in_step;

    /* For defining it again after a rotation. Otherwise there are no frames. */
    uint64_t tid;
    char thread_name[VP_THREAD_NAME_SIZE];
    vmprof_labels labels;
    uint32_t depth;
    vp_raw_frame frames[];
} vp_site;

typedef struct {
    uint64_t time_ns;
    vp_site *site;
    vp_heap_amount allocated, held;
} vp_heap_event;

/* Starts zeroed. */
typedef struct {
    VP_ARRAY(vp_site *) all;
    vp_map by_place;
    VP_ARRAY(vp_heap_event) events; /* since the last write */
    /* As far as it is written. The last two are for the current sink. */
    uint64_t written_ns;
    int64_t held_bytes, peak_bytes, allocated_bytes;
    uint64_t random;
    uint64_t dropped; /* events for which there was no memory */
} vp_sites;

/* The caller gives it a reference if it is to outlive the next write. NULL without memory. */
vp_site *vp_site_at(vp_sites *sites, vp_tracked_process *process, vp_raw_place place,
                    vp_allocator allocator);
void vp_sites_log(vp_sites *sites, vp_heap_event event);
/* Writes the events as a few steps, and frees the sites that nothing refers to. */
void vp_sites_write(vp_sites *sites, vp_tracked_process *process);
/* Defines them in a new sink, with what they hold. */
void vp_sites_restart(vp_sites *sites, vp_tracked_process *process);
void vp_sites_free(vp_sites *sites);

/* For steps.c. */
void vp_write_steps(vp_sites *sites, vp_tracked_process *process);

static inline vp_heap_amount vp_amount_sum(vp_heap_amount a, vp_heap_amount b) {
    return (vp_heap_amount){a.bytes + b.bytes, a.blocks + b.blocks, a.variance + b.variance};
}

static inline vp_heap_amount vp_amount_negated(vp_heap_amount amount) {
    return (vp_heap_amount){-amount.bytes, -amount.blocks, -amount.variance};
}

static inline uint64_t vp_sites_random(vp_sites *sites) {
    return vp_hash(vp_hash(sites->random += 0x9e3779b97f4a7c15ULL));
}
