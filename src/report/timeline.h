/* How many threads did something at each moment of a run, to a few thousand steps. */
#pragma once

#include "profile/records.h"

enum { VP_TIMELINE_STEPS = 4096 };

typedef struct {
    uint64_t start_ns;
    double step_ns, steps_per_ns;
    double levels[VP_TIMELINE_STEPS + 1];
    double sums[VP_TIMELINE_STEPS + 1]; /* while samples are added, the changes of level instead */
} vp_timeline;

/* Call these in order, on a zeroed timeline. `levels` may be changed before the sums. */
void vp_timeline_begin(vp_timeline *timeline, uint64_t start_ns, uint64_t end_ns);
void vp_timeline_add(vp_timeline *timeline, const vp_sample *sample);
void vp_timeline_find_levels(vp_timeline *timeline);
void vp_timeline_find_sums(vp_timeline *timeline);
/* The sample's length, weighed by the level at each of its moments. */
uint64_t vp_timeline_weigh(const vp_timeline *timeline, const vp_sample *sample);
