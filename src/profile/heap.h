/* Adds up a profile's heap changes: into its three views, and into held bytes over time. */
#pragma once

#include "profile/profile.h"

/* The blocks that one thread allocated at one stack. */
typedef struct {
    vp_id thread, stack, labels;
    vp_allocator allocator;
    vp_heap_amount in[VP_HEAP_VIEWS]; /* never negative */
} vp_heap_site;

/* A change in what a site holds. Unlike the profile's changes, these include a process's end. */
typedef struct {
    uint64_t time_ns;
    uint32_t site; /* its place in `sites` */
    vp_heap_amount held;
} vp_heap_step;

typedef struct {
    uint64_t time_ns, bytes; /* held from then until the next */
} vp_heap_level;

/* Rotation gives a process a record in each file. Those of one process share `first`. */
typedef struct {
    vp_id first, next; /* `next` is 0 for the last */
    uint64_t until_ns; /* when it ended, or the next took over */
    bool is_live;      /* the live view counts what it then held */
} vp_heap_process;

typedef struct {
    VP_ARRAY(vp_heap_site) sites;
    VP_ARRAY(vp_heap_step) steps;     /* in order of time */
    VP_ARRAY(vp_heap_level) timeline; /* of all processes together */
    uint32_t *site_of;                /* by the profile's changes */
    vp_heap_process *processes;       /* by the profile's numbers */
    vp_heap_amount total[VP_HEAP_VIEWS];
    uint64_t peak_ns; /* when the most was first held; 0 if nothing ever was */
    uint64_t dropped_blocks, dropped_frees;
} vp_heap_sums;

/* Whether the heap of any of its processes was sampled. */
bool vp_has_heap(const vp_profile *profile);
/* False when memory ran out. Free `heap` either way. */
bool vp_sum_heap(const vp_profile *profile, vp_heap_sums *heap);
void vp_heap_sums_free(vp_heap_sums *heap);

/* Makes `result` the same profile with other samples, whose weights are the view's bytes. They are
 * running samples without a time, so whatever adds up CPU time adds up these. It shares all else
 * with `profile`, and is freed by vp_heap_samples_free(). False when memory ran out. */
bool vp_heap_samples(const vp_profile *profile, vp_heap_view view, vp_profile *result);
void vp_heap_samples_free(vp_profile *samples);
/* The same, in place. */
bool vp_switch_to_heap(vp_profile *profile, vp_heap_view view);

/* Bounds a profile that keeps growing. Changes before `time_ns` become one for each site, which
 * allocates nothing, or none if the process had ended. False when memory ran out. */
bool vp_forget_heap_before(vp_profile *profile, uint64_t time_ns);

/* "peak", "live" or "allocated" */
const char *vp_heap_view_name(vp_heap_view view);
/* `sign` is 1 or -1. */
void vp_add_heap_amount(vp_heap_amount *sum, vp_heap_amount part, int sign);
/* In bytes squared. */
static inline double vp_heap_variance(vp_heap_amount amount) {
    return (double)amount.variance * 1024 * 1024;
}
