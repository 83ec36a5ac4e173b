#include "report/timeline.h"

#include "base/compiler.h"

void vp_timeline_begin(vp_timeline *timeline, uint64_t start_ns, uint64_t end_ns) {
    timeline->start_ns = start_ns;
    timeline->step_ns = (double)(end_ns > start_ns ? end_ns - start_ns : 1) / VP_TIMELINE_STEPS;
    timeline->steps_per_ns = 1 / timeline->step_ns;
}

/* In steps from the start, of the moment that is `before_ns` ahead of the sample's end. */
static double position(const vp_timeline *timeline, const vp_sample *sample, uint64_t before_ns) {
    uint64_t ns = sample->time_ns - VP_MIN(sample->time_ns, before_ns);
    double steps = (double)(ns - VP_MIN(ns, timeline->start_ns)) * timeline->steps_per_ns;
    return VP_MIN(steps, VP_TIMELINE_STEPS);
}

static void change_level(vp_timeline *timeline, double at, double change) {
    size_t step = (size_t)at;
    timeline->levels[step] -= change * (at - (double)step);
    timeline->sums[step] += change;
}

void vp_timeline_add(vp_timeline *timeline, const vp_sample *sample) {
    change_level(timeline, position(timeline, sample, sample->weight_ns), 1);
    change_level(timeline, position(timeline, sample, 0), -1);
}

void vp_timeline_find_levels(vp_timeline *timeline) {
    double level = 0;
    for (size_t step = 0; step <= VP_TIMELINE_STEPS; step++) {
        level += timeline->sums[step];
        timeline->levels[step] += level;
    }
}

void vp_timeline_find_sums(vp_timeline *timeline) {
    timeline->sums[0] = 0;
    for (size_t step = 0; step < VP_TIMELINE_STEPS; step++)
        timeline->sums[step + 1] = timeline->sums[step] + timeline->levels[step];
}

static double sum_until(const vp_timeline *timeline, double at) {
    size_t step = (size_t)at;
    return timeline->sums[step] + timeline->levels[step] * (at - (double)step);
}

uint64_t vp_timeline_weigh(const vp_timeline *timeline, const vp_sample *sample) {
    double steps = sum_until(timeline, position(timeline, sample, 0)) -
                   sum_until(timeline, position(timeline, sample, sample->weight_ns));
    double ns = steps * timeline->step_ns;
    return ns <= 0 ? 0 : ns >= (double)sample->weight_ns ? sample->weight_ns : (uint64_t)ns;
}
