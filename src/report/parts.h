/* The steps that fill a summary, in their order, and what they share. */
#pragma once

#include <string.h>

#include "profile/origin.h"
#include "report/summary.h"

void vp_find_wrappers(vp_summary *summary);
void vp_find_owners(vp_summary *summary);
void vp_find_threads(vp_summary *summary);
void vp_find_roles(vp_summary *summary);
void vp_find_waits(vp_summary *summary);
void vp_find_hot_code(vp_summary *summary);
void vp_find_path(vp_summary *summary, const uint64_t *totals);
void vp_find_imports(vp_summary *summary);
void vp_find_hot_threads(vp_summary *summary);
void vp_find_memory_growth(vp_summary *summary);
void vp_find_requests(vp_summary *summary);
void vp_find_trust(vp_summary *summary);
void vp_find_findings(vp_summary *summary);

/* Zeroed memory for the caller to free. NULL sets `failed`. */
void *vp_summary_alloc(vp_summary *summary, size_t count, size_t size);

/* Points to the array's item that has this key. If there is none yet, it appends a copy of
 * `*fresh`. `places` is the array's index. NULL when memory ran out. */
#define vp_item_for(summary, array, places, key, fresh)                                            \
    ((summary)->failed |= !vp_array_reserve(array, (array)->count + 1),                            \
     vp_find_or_append(summary, (array)->items, &(array)->count, sizeof *(array)->items, places,   \
                       key, fresh))
void *vp_find_or_append(vp_summary *summary, void *items, size_t *count, size_t size,
                        vp_map *places, uint64_t key, const void *fresh);

#define vp_summary_push(summary, array, ...)                                                       \
    ((summary)->failed |= !vp_array_push(array, __VA_ARGS__))
#define vp_sort(array, compare)                                                                    \
    ((array)->count ? qsort((array)->items, (array)->count, sizeof *(array)->items, compare)       \
                    : (void)0)

static inline double vp_share_of(uint64_t part, uint64_t whole) {
    return whole ? (double)part / (double)whole : 0;
}

static inline vp_id vp_function_of_stack(const vp_summary *summary, vp_id stack) {
    return summary->calls.of_stack[stack];
}

static inline vp_id vp_function_of_frame(const vp_summary *summary, vp_id frame) {
    return summary->same_function[summary->profile->frames.items[frame].function];
}

static inline bool vp_is_users(const vp_summary *summary, vp_id frame) {
    return summary->origins[summary->profile->frames.items[frame].function] == VP_ORIGIN_USER;
}

/* `start` is how the marker's name begins, and is "" for any marker. */
static inline bool vp_is_marker_function(const vp_function *function, const char *start) {
    return vp_starts_with(function->name, start) && !strcmp(function->kind, VP_KIND_MARKER);
}

static inline bool vp_is_marker(const vp_summary *summary, vp_id frame, const char *start) {
    return vp_is_marker_function(vp_frame_function(summary->profile, frame), start);
}

/* The frame of the stack's row in `own_lines`. It is 0 where no VM ran. */
static inline vp_id vp_owner_of_stack(const vp_summary *summary, vp_id stack) {
    return summary->stacks[stack].owner_frame;
}

/* The stack from which this one's owner was called. */
static inline vp_id vp_caller_of_owner(const vp_summary *summary, vp_id stack) {
    return summary->profile->stacks.items[summary->stacks[stack].owner].parent;
}

/* Whether the owner's time in this stack goes to an import. A parent's number is the lower. */
static inline bool vp_owner_imports(const vp_summary *summary, vp_id stack) {
    vp_stack_facts facts = summary->stacks[stack];
    return facts.import && facts.import >= facts.owner;
}

/* The frame of its row in `lines`. A native program has only the lines of its debug information. */
static inline vp_id vp_line_of_stack(const vp_summary *summary, vp_id stack) {
    vp_id line = summary->stacks[stack].vm;
    return line ? line : summary->same_line[summary->profile->stacks.items[stack].frame];
}

static inline bool vp_share_a_process(const vp_summary *summary, vp_id thread, vp_id other) {
    return summary->threads.items[summary->thread_rows[thread]].process_row ==
           summary->threads.items[summary->thread_rows[other]].process_row;
}

/* The frame to name for a stack: its `place`, or else its innermost. */
static inline vp_id vp_place_of_stack(const vp_summary *summary, vp_id stack) {
    vp_id place = summary->stacks[stack].place;
    return place ? place : summary->same_line[summary->profile->stacks.items[stack].frame];
}

/* By stack: whether any of its functions matches. The caller frees it. */
bool *vp_stacks_under(vp_summary *summary, bool (*matches)(const vp_function *function));

/* In a forked worker, the frames under this function are only its parent's history. */
bool vp_starts_worker(const vp_function *function);
/* A library's thread with next to no work, so that nothing is lost when it is kept from running. */
bool vp_is_helper(const vp_summary *summary, const vp_thread_row *row);
/* Whether imports take enough of the view's time to be spoken of. */
bool vp_imports_matter(const vp_summary *summary);

/* This is SIGTERM, with which pools end their workers in the normal course of things. */
enum { VP_TERMINATE = 15 };
bool vp_ended_in_order(const vp_status *status);

/* A thousandth of the view's time. Unlike `view_ns`, it is known from the first step on. */
uint64_t vp_negligible_ns(const vp_summary *summary);
/* Whether the OS charged so little CPU time that a share of it means nothing. */
bool vp_hardly_ran(const vp_summary *summary);
/* Whether the program used a CPU for less than half of its time, and waiting was recorded. */
bool vp_mostly_waits(const vp_summary *summary);
