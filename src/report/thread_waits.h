/* Each thread's waits, and what they hold up. */
#pragma once

#include "report/summary.h"

/* One thread's waiting in one stack and state. */
typedef struct {
    uint32_t row;
    vp_id stack;
    vp_state state;
    vp_wait_reason reason;
    bool idle;
    uint64_t ns, held_ns; /* as in vp_wait */
} vp_thread_wait;

typedef VP_ARRAY(vp_thread_wait) vp_thread_waits;

/* A sample in which a thread slept, and its wait. Both are places in their arrays. */
typedef struct {
    size_t sample, wait;
} vp_sleep;

typedef VP_ARRAY(vp_sleep) vp_sleeps;

/* For the waits in which a thread slept, corrects the reasons that the stacks gave, and fills
 * `idle` and `held_ns`. */
void vp_classify_sleeps(vp_summary *summary, vp_thread_waits *waits, const vp_sleeps *sleeps);
