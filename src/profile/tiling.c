#include "profile/tiling.h"

#include <stdlib.h>

#include "base/compiler.h"

/* How far a sample may move. The times of a long wait are exact, and so matter more. */
static int64_t leeway_ns(const vp_sample *sample) {
    bool is_long_wait =
        sample->state != VP_STATE_RUNNING && sample->weight_ns >= 10 * VP_MILLISECOND;
    return (int64_t)(is_long_wait ? 2 * VP_MILLISECOND : 30 * VP_MILLISECOND);
}

static int64_t clamp(int64_t ns, int64_t limit_ns) {
    return VP_MIN(VP_MAX(ns, -limit_ns), limit_ns);
}

/* `end_ns` is where the thread's samples so far end. */
static void place(vp_sample *sample, uint64_t *end_ns, uint64_t latest_ns) {
    /* Samples return to their own times by gaps or overlaps of one part in so many. */
    enum { SLACK = 40 };
    const int64_t too_far_ns = 60 * VP_MILLISECOND;
    int64_t shift_ns = (int64_t)(*end_ns - (sample->time_ns - sample->weight_ns));
    if (shift_ns >= -too_far_ns && shift_ns <= too_far_ns) {
        shift_ns -= clamp(shift_ns, (int64_t)(sample->weight_ns / SLACK));
        uint64_t time_ns = sample->time_ns + (uint64_t)clamp(shift_ns, leeway_ns(sample));
        sample->time_ns = VP_MIN(time_ns, VP_MAX(latest_ns, sample->time_ns));
    }
    *end_ns = VP_MAX(*end_ns, sample->time_ns);
}

bool vp_tile_samples(vp_profile *profile) {
    uint64_t *ends_ns = calloc(profile->threads.count, sizeof *ends_ns);
    for (size_t i = 0; ends_ns && i < profile->samples.count; i++) {
        vp_sample *sample = &profile->samples.items[i];
        vp_id process = profile->threads.items[sample->thread].process;
        /* Where waits were not recorded, the gaps are real. */
        if (profile->processes.items[process].flags & VP_PROCESS_WAITS &&
            vp_in_view(sample, true) && sample->weight_ns < sample->time_ns)
            place(sample, &ends_ns[sample->thread], profile->statuses.items[process].time_ns);
    }
    bool succeeded = ends_ns;
    free(ends_ns);
    return succeeded;
}
