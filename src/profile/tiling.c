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
static void place(const vp_profile *profile, vp_sample *sample, uint64_t *end_ns) {
    /* Samples return to their own times by gaps or overlaps of one part in so many. */
    enum { SLACK = 40 };
    const int64_t too_far_ns = 60 * VP_MILLISECOND;
    uint64_t latest_ns =
        profile->statuses.items[profile->threads.items[sample->thread].process].time_ns;
    int64_t shift_ns = (int64_t)(*end_ns - (sample->time_ns - sample->weight_ns));
    if (shift_ns >= -too_far_ns && shift_ns <= too_far_ns) {
        shift_ns -= clamp(shift_ns, (int64_t)(sample->weight_ns / SLACK));
        uint64_t time_ns = sample->time_ns + (uint64_t)clamp(shift_ns, leeway_ns(sample));
        sample->time_ns = VP_MIN(time_ns, VP_MAX(latest_ns, sample->time_ns));
    }
    *end_ns = VP_MAX(*end_ns, sample->time_ns);
}

/* Where waits were not recorded, the gaps are real. */
static bool is_tiled(const vp_profile *profile, const vp_sample *sample) {
    vp_id process = profile->threads.items[sample->thread].process;
    return profile->processes.items[process].flags & VP_PROCESS_WAITS && vp_in_view(sample, true) &&
           sample->weight_ns < sample->time_ns;
}

static int by_thread_and_time(const void *first, const void *second) {
    const vp_sample *a = *(vp_sample *const *)first, *b = *(vp_sample *const *)second;
    if (a->thread != b->thread)
        return a->thread < b->thread ? -1 : 1;
    return a->time_ns != b->time_ns ? (a->time_ns < b->time_ns ? -1 : 1) : (a > b) - (a < b);
}

typedef struct {
    uint64_t end_ns;
    size_t next_delay, delays_end;
} lane;

typedef VP_ARRAY(vp_sample *) delay_list;

static void place_delays(const vp_profile *profile, const delay_list *delays, lane *thread,
                         uint64_t until_ns) {
    while (thread->next_delay < thread->delays_end &&
           delays->items[thread->next_delay]->time_ns <= until_ns)
        place(profile, delays->items[thread->next_delay++], &thread->end_ns);
}

/* Time without a CPU is written once the OS has counted it, and so later than the samples around
 * it. All other samples of a thread come in order. */
bool vp_tile_samples(vp_profile *profile) {
    vp_sample *samples = profile->samples.items;
    lane *lanes = calloc(profile->threads.count, sizeof *lanes);
    delay_list delays = {0};
    bool ok = lanes;
    for (size_t i = 0; ok && i < profile->samples.count; i++)
        if (samples[i].state == VP_STATE_RUNNABLE && is_tiled(profile, &samples[i]))
            ok = vp_array_push(&delays, &samples[i]);
    if (ok && delays.count)
        qsort((void *)delays.items, delays.count, sizeof *delays.items, by_thread_and_time);
    for (size_t i = delays.count; ok && i--;) {
        lane *thread = &lanes[delays.items[i]->thread];
        thread->next_delay = i;
        thread->delays_end = VP_MAX(thread->delays_end, i + 1);
    }
    for (size_t i = 0; ok && i < profile->samples.count; i++) {
        if (samples[i].state == VP_STATE_RUNNABLE || !is_tiled(profile, &samples[i]))
            continue;
        lane *thread = &lanes[samples[i].thread];
        place_delays(profile, &delays, thread, samples[i].time_ns);
        place(profile, &samples[i], &thread->end_ns);
    }
    for (size_t i = 0; ok && i < profile->threads.count; i++)
        place_delays(profile, &delays, &lanes[i], UINT64_MAX);
    vp_array_free(&delays);
    free(lanes);
    return ok;
}
