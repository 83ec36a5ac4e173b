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

/* Corrects the reasons that the stacks gave, and fills `idle` and `held_ns`, for the waits in which
 * a thread slept. `of_sample` gives the place in `waits` of each sample that is not running. */
void vp_judge_sleeps(vp_summary *summary, vp_thread_waits *waits, const uint32_t *of_sample);

static inline bool vp_is_asleep(vp_state state) {
    return state == VP_STATE_LOCK || state == VP_STATE_BLOCKED;
}
