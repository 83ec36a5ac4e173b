/* Why a thread waits, as far as its stack tells. */
#pragma once

#include "report/summary.h"

vp_wait_reason vp_reason_for_wait(vp_summary *summary, vp_id stack, vp_state state);
/* Whether it waits on many descriptors at once, as an event loop does. */
bool vp_waits_for_events(const vp_summary *summary, vp_id stack);

static inline bool vp_is_asleep(vp_state state) {
    return state == VP_STATE_LOCK || state == VP_STATE_BLOCKED;
}
