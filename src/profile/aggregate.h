/* Adds up samples: by stack, by function and by thread. Reports, comparisons, the live view and the
 * exports all take their sums from here. */
#pragma once

#include "profile/profile.h"

/* The view's nanoseconds, indexed by stack, without those of callees. The caller frees it. */
uint64_t *vp_stack_weights(const vp_profile *profile, bool wall);

/* By stack: the part of it that ends in the function which a wait there is charged to. The system
 * call is the same for all waits. So that is the innermost function of a VM, or failing that the
 * innermost outside the C library, or failing that none, which is 0. The caller frees it. */
vp_id *vp_waiter_stacks(const vp_profile *profile);

/* The stack whose self time a sample is. A thread that waits for a CPU was stopped in the midst of
 * its work, so that time stays where it was. */
static inline vp_id vp_charged_stack(const vp_id *waiters, vp_id stack, vp_state state) {
    return state > VP_STATE_RUNNABLE && waiters[stack] ? waiters[stack] : stack;
}

static inline vp_id vp_charged_function(const vp_profile *profile, const vp_id *waiters,
                                        const vp_sample *sample) {
    vp_id stack = vp_charged_stack(waiters, sample->stack, sample->state);
    return profile->frames.items[profile->stacks.items[stack].frame].function;
}

/* A kind of value that can be added up. Its zero has all bytes zero. */
typedef struct {
    size_t size;
    void (*add)(void *sum, const void *part);
} vp_sum_type;

extern const vp_sum_type vp_uint64_sums;

/* A group is a set of functions that count as one. Both arrays are indexed by stack. */
typedef struct {
    size_t count;
    vp_id *of_stack; /* the group of its innermost function */
    bool *outermost; /* whether none of its callers is in that group */
} vp_stack_groups;

/* `group_of` gives each function's group, up to `count`; with NULL, each is its own group. False
 * when memory ran out. Free `groups` either way. */
bool vp_group_stacks(const vp_profile *profile, const vp_id *group_of, size_t count,
                     vp_stack_groups *groups);
void vp_stack_groups_free(vp_stack_groups *groups);

/* Arrays of one vp_sum_type. */
typedef struct {
    void *by_stack;         /* with callees; item 0 is the sum of everything */
    void *self, *total;     /* by group; recursion adds to a total only once */
    vp_stack_groups groups; /* only from vp_aggregate_stacks() */
} vp_aggregate;

/* `own` has a value for each stack, without its callees, or is NULL if memory ran out. It becomes
 * the result's `by_stack`. False when memory ran out. Free `result` either way. */
bool vp_aggregate_groups(const vp_profile *profile, vp_sum_type type, void *own,
                         const vp_stack_groups *groups, vp_aggregate *result);
/* Groups the stacks and adds them up, for callers that need the groups only once. */
bool vp_aggregate_stacks(const vp_profile *profile, vp_sum_type type, void *own,
                         const vp_id *group_of, size_t count, vp_aggregate *result);
void vp_aggregate_free(vp_aggregate *aggregate);

typedef VP_ARRAY(vp_sample) vp_samples;

/* The samples of a view, thread by thread and in order of time. False when memory ran out. */
bool vp_samples_by_thread(const vp_profile *profile, bool wall, vp_samples *samples);
/* How many samples, from `first` on, belong to its thread. */
size_t vp_thread_run(const vp_samples *samples, size_t first);
/* Adds up the samples that differ in nothing but time and cause, and sorts them by stack. */
bool vp_merge_samples(vp_sample *samples, size_t *count, size_t stacks);
