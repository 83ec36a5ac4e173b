#include "profile/measures.h"

#include <math.h>

#include "profile/aggregate.h"
#include "profile/filter.h"
#include "profile/variance.h"

/* This many parts tell a program's phases apart, and leave enough samples in each. */
enum { PHASES = 8 };
/* Without times it cannot be measured, so a function is assumed to be somewhat uneven. */
#define BURSTINESS_IF_UNTIMED 0.25

typedef struct {
    double phases[PHASES]; /* seconds in each part of the run */
} sum;

static void add_sum(void *target, const void *source) {
    sum *into = target;
    const sum *part = source;
    for (size_t i = 0; i < PHASES; i++)
        into->phases[i] += part->phases[i];
}

static double seconds_of(const sum *part) {
    double seconds = 0;
    for (size_t i = 0; i < PHASES; i++)
        seconds += part->phases[i];
    return seconds;
}

static vp_measure measure(const sum *part, double variance, const sum *whole, bool timed) {
    vp_measure result = {seconds_of(part), variance, timed ? 0 : BURSTINESS_IF_UNTIMED};
    for (size_t i = 0; timed && result.seconds > 0 && i < PHASES; i++)
        result.burstiness +=
            fabs(part->phases[i] / result.seconds - whole->phases[i] / seconds_of(whole)) / 2;
    return result;
}

static bool sum_samples(const vp_profile *profile, bool wall, const vp_id *group_of,
                        const vp_id *part_of, sum *stacks, sum *selves, sum *parts, bool *timed) {
    vp_id *waiters = vp_waiter_stacks(profile);
    if (!waiters)
        return false;
    uint64_t start_ns, end_ns;
    vp_profile_span(profile, &start_ns, &end_ns);
    *timed = end_ns > start_ns;
    for (size_t i = 0; i < profile->samples.count; i++) {
        const vp_sample *sample = &profile->samples.items[i];
        if (!vp_in_view(sample, wall))
            continue;
        double moment = sample->time_ns > start_ns
                            ? (double)(sample->time_ns - start_ns) / (double)(end_ns - start_ns + 1)
                            : 0;
        size_t phase = (size_t)fmin(moment * PHASES, PHASES - 1);
        double seconds = (double)sample->weight_ns / vp_weight_unit(profile);
        stacks[sample->stack].phases[phase] += seconds;
        selves[group_of[vp_charged_function(profile, waiters, sample)]].phases[phase] += seconds;
        parts[part_of[sample->stack]].phases[phase] += seconds;
    }
    free(waiters);
    return true;
}

bool vp_measure_run(const vp_profile *profile, bool wall, vp_numbering groups, vp_numbering parts,
                    vp_measures *measures) {
    const size_t counts[VP_MEASURE_KINDS] = {groups.highest + 1, groups.highest + 1,
                                             parts.highest + 1};
    double *variances[VP_MEASURE_KINDS];
    sum *stacks = calloc(profile->stacks.count, sizeof *stacks);
    sum *part_sums = calloc(parts.highest + 1, sizeof *part_sums);
    sum *selves = calloc(groups.highest + 1, sizeof *selves);
    bool ok = stacks && part_sums && selves, timed = false;
    for (vp_measure_kind kind = 0; kind < VP_MEASURE_KINDS; kind++) {
        measures->of[kind] = calloc(counts[kind], sizeof(vp_measure));
        variances[kind] = calloc(counts[kind], sizeof(double));
        ok = ok && measures->of[kind] && variances[kind];
    }
    vp_partition partition = {parts.of, variances[VP_MEASURE_PART]};
    vp_variances wanted = {groups.of,
                           groups.highest,
                           variances[VP_MEASURE_SELF],
                           variances[VP_MEASURE_TOTAL],
                           &partition,
                           1};
    ok = ok && vp_estimate_variances(profile, wall, &wanted) &&
         sum_samples(profile, wall, groups.of, parts.of, stacks, selves, part_sums, &timed);
    vp_aggregate sums;
    ok &= vp_aggregate_stacks(profile, (vp_sum_type){sizeof(sum), add_sum}, stacks, groups.of,
                              groups.highest, &sums);
    const sum *whole = sums.by_stack, *times[VP_MEASURE_KINDS] = {selves, sums.total, part_sums};
    double square_unit = pow(vp_weight_unit(profile), 2);
    if (ok)
        measures->whole =
            measure(whole, variances[VP_MEASURE_TOTAL][0] / square_unit, whole, timed);
    for (vp_measure_kind kind = 0; kind < VP_MEASURE_KINDS; kind++) {
        for (size_t i = 0; ok && i < counts[kind]; i++)
            measures->of[kind][i] =
                measure(&times[kind][i], variances[kind][i] / square_unit, whole, timed);
        free(variances[kind]);
    }
    vp_aggregate_free(&sums);
    free(selves);
    free(part_sums);
    return ok;
}

void vp_measures_free(vp_measures *measures) {
    for (vp_measure_kind kind = 0; kind < VP_MEASURE_KINDS; kind++)
        free(measures->of[kind]);
    *measures = (vp_measures){0};
}
