/* Why a thread waits, as far as its stack tells. */
#pragma once

#include "report/summary.h"

vp_wait_reason vp_reason_for_wait(const vp_summary *summary, vp_id stack, vp_state state);
