/* The steps that fill a summary, in their order, and what they share. */
#pragma once

#include "report/summary.h"

void vp_find_threads(vp_summary *summary);
void vp_find_waits(vp_summary *summary);
void vp_find_hot_code(vp_summary *summary);
void vp_find_path(vp_summary *summary, const uint64_t *totals);
void vp_find_hot_threads(vp_summary *summary);
void vp_find_memory_growth(vp_summary *summary);
void vp_find_requests(vp_summary *summary);
void vp_find_trust(vp_summary *summary);
void vp_find_findings(vp_summary *summary);

/* Zeroed memory for the caller to free. NULL sets `failed`. */
void *vp_summary_alloc(vp_summary *summary, size_t count, size_t size);

#define vp_summary_push(summary, array, ...)                                                       \
    ((summary)->failed |= !vp_array_push(array, __VA_ARGS__))
#define vp_sort(array, compare)                                                                    \
    ((array)->count ? qsort((array)->items, (array)->count, sizeof *(array)->items, compare)       \
                    : (void)0)

static inline double vp_share_of(uint64_t part, uint64_t whole) {
    return whole ? (double)part / (double)whole : 0;
}

static inline vp_id vp_function_of_stack(const vp_summary *summary, vp_id stack) {
    const vp_profile *profile = summary->profile;
    return summary
        ->same_function[profile->frames.items[profile->stacks.items[stack].frame].function];
}

/* The frame to name for a stack: its `own`, or else its innermost. */
static inline vp_id vp_place_of_stack(const vp_summary *summary, vp_id stack) {
    vp_id own = summary->stacks[stack].own;
    return own ? own : summary->same_line[summary->profile->stacks.items[stack].frame];
}

/* This is SIGTERM, with which pools end their workers in the normal course of things. */
enum { VP_TERMINATE = 15 };
bool vp_ended_in_order(const vp_status *status);

/* Whether the program used a CPU for less than half of its time, and waiting was recorded. */
bool vp_mostly_waits(const vp_summary *summary);
