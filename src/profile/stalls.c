#include "profile/stalls.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/tally.h"
#include "profile/filter.h"

/* NULL unless the set holds the number of a step. */
static const char *step_in(const vp_profile *profile, vp_id labels) {
    const char *value = vp_label_value(profile, labels, VP_LABEL_LOOP_BLOCKED);
    return value && *value == VP_STEP_SIGN ? value + 1 : NULL;
}

/* A rotation gives the thread another record, but not another id. */
static uint64_t key_of(const vp_profile *profile, const vp_sample *sample, const char *step) {
    const vp_thread *thread = &profile->threads.items[sample->thread];
    uint32_t pid = profile->processes.items[thread->process].pid;
    return vp_hash(vp_pair(pid, (uint32_t)thread->tid)) + strtoull(step, NULL, 10);
}

/* Gives 10, 15, 20, 30 and so on to 100, 150, 200, so that stalls of one cause share a value. */
static uint64_t round_to_ms(uint64_t ns) {
    uint64_t ms = ns / VP_MILLISECOND, unit = 10;
    while (unit * 10 <= ms)
        unit *= 10;
    unit /= ms < 2 * unit ? 2 : 1;
    return (ms + unit / 2) / unit * unit;
}

static bool relabel(vp_profile *profile) {
    bool failed = false;
    /* One brief wait can stand for many that were not sampled, and so weigh more than it lasted. */
    vp_tally lengths = {&failed}, evidence = {&failed};
    for (size_t i = 0; i < profile->samples.count; i++) {
        const vp_sample *sample = &profile->samples.items[i];
        const char *step = step_in(profile, sample->labels);
        if (!step)
            continue;
        vp_tally_add(&lengths, key_of(profile, sample, step), sample->weight_ns);
        vp_tally_add(&evidence, key_of(profile, sample, step),
                     vp_ends_with(step, VP_BRIEF_STALL) ? 1 : 2);
    }
    for (size_t i = 0; !failed && i < profile->samples.count; i++) {
        vp_sample *sample = &profile->samples.items[i];
        const char *step = step_in(profile, sample->labels);
        if (!step)
            continue;
        uint64_t key = key_of(profile, sample, step), ns = vp_tally_get(&lengths, key);
        char value[32] = VP_BRIEF_STALL;
        if (ns >= VP_LONG_STEP_NS && vp_tally_get(&evidence, key) > 1)
            snprintf(value, sizeof value, "%" PRIu64 "ms", round_to_ms(ns));
        sample->labels = vp_profile_with_label(profile, sample->labels,
                                               (vp_label){VP_LABEL_LOOP_BLOCKED, value});
        failed = !sample->labels;
    }
    vp_tally_free(&lengths);
    vp_tally_free(&evidence);
    return !failed;
}

vp_profile *vp_measure_stalls(vp_profile *profile, vp_error *error) {
    bool has_steps = false;
    for (vp_id id = 1; id < profile->label_sets.count && !has_steps; id++)
        has_steps = step_in(profile, id);
    if (!has_steps)
        return profile;
    /* A copy leaves out the sets with numbers, which no sample has any more. */
    vp_profile *measured = relabel(profile) || vp_fail_memory(error)
                               ? vp_profile_filter(profile, NULL, 0, error)
                               : NULL;
    vp_profile_free(profile);
    return measured;
}
