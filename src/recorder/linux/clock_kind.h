/* Which clocks this kernel offers. The recorder and the collector each find out for themselves. */
#pragma once

#include "recorder/clock.h"

/* `perf` says whether the collector may open perf clocks. */
void vp_find_clock_kind(uint64_t asked_period_ns, bool perf, vp_clock_kind *kind);
