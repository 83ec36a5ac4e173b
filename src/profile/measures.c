#include "profile/measures.h"

#include <math.h>

#include "profile/aggregate.h"
#include "profile/filter.h"

/* This many parts tell a program's phases apart, and leave enough samples in each. */
enum { PHASES = 8 };
/* The search for a common caller runs for most samples, so deep stacks must not slow it. */
enum { FARTHEST_CALLER = 200 };
/* A sample may weigh more, for a wait or a long system call, but is then no less exact. */
#define LARGEST_ERROR_SECONDS 0.02
/* Without times it cannot be measured, so a function is assumed to be somewhat uneven. */
#define BURSTINESS_IF_UNTIMED 0.25

typedef struct {
    double phases[PHASES]; /* seconds in each part of the run */
    double own_variance, total_variance;
} sum;

static void add_sum(void *target, const void *source) {
    sum *into = target;
    const sum *part = source;
    for (size_t i = 0; i < PHASES; i++)
        into->phases[i] += part->phases[i];
    into->own_variance += part->own_variance;
    into->total_variance += part->total_variance;
}

static double seconds_of(const sum *part) {
    double seconds = 0;
    for (size_t i = 0; i < PHASES; i++)
        seconds += part->phases[i];
    return seconds;
}

static vp_measure measure(const sum *part, double variance, const sum *whole, bool timed) {
    vp_measure result = {seconds_of(part), fmax(variance, 0), timed ? 0 : BURSTINESS_IF_UNTIMED};
    for (size_t i = 0; timed && result.seconds > 0 && i < PHASES; i++)
        result.burstiness +=
            fabs(part->phases[i] / result.seconds - whole->phases[i] / seconds_of(whole)) / 2;
    return result;
}

static uint64_t common_divisor(uint64_t a, uint64_t b) {
    while (b) {
        uint64_t rest = a % b;
        a = b;
        b = rest;
    }
    return a;
}

/* For inputs that hold sums and no period: sums of whole samples share it as a divisor, and in
 * other sums the smallest is likely one sample. */
static uint64_t guess_period(const vp_profile *profile) {
    uint64_t divisor = 0, smallest = 10 * VP_MILLISECOND;
    for (size_t i = 0; i < profile->samples.count; i++) {
        uint64_t weight = profile->samples.items[i].weight_ns;
        divisor = common_divisor(divisor, weight);
        smallest = weight ? VP_MIN(smallest, weight) : smallest;
    }
    return divisor >= 100 * VP_MICROSECOND || smallest < 100 * VP_MICROSECOND
               ? VP_MIN(VP_MAX(divisor, VP_MICROSECOND), smallest)
               : smallest;
}

/* Gives the deepest stack that both are on, or the root if that is too many calls away. */
static vp_id common_caller(const vp_stack *stacks, vp_id a, vp_id b) {
    for (unsigned steps = 0; a != b && steps < FARTHEST_CALLER; steps++)
        if (a > b)
            a = stacks[a].parent;
        else
            b = stacks[b].parent;
    return a == b ? a : 0;
}

static bool is_same_call(const vp_profile *profile, vp_id a, vp_id b) {
    vp_stack first = profile->stacks.items[a], second = profile->stacks.items[b];
    return first.parent == second.parent &&
           vp_frame_function(profile, first.frame) == vp_frame_function(profile, second.frame);
}

/* While a function keeps running, a regular clock measures it exactly: only where it starts and
 * stops is in doubt. So the variance is one sample's for each stretch, and not for each sample. */
static bool sum_stacks(const vp_profile *profile, bool wall, sum *stacks, uint64_t start_ns,
                       uint64_t end_ns) {
    vp_id *running = calloc(profile->threads.count, sizeof *running);
    uint64_t guessed_ns = guess_period(profile);
    for (size_t i = 0; running && i < profile->samples.count; i++) {
        const vp_sample *sample = &profile->samples.items[i];
        if (!vp_in_view(sample, wall))
            continue;
        vp_id process = profile->threads.items[sample->thread].process;
        uint64_t period_ns = profile->processes.items[process].period_ns;
        double period = (double)(period_ns ? period_ns : guessed_ns) / 1e9;
        double seconds = (double)sample->weight_ns / 1e9;
        double moment = sample->time_ns > start_ns
                            ? (double)(sample->time_ns - start_ns) / (double)(end_ns - start_ns + 1)
                            : 0;
        sum *into = &stacks[sample->stack];
        into->phases[(size_t)fmin(moment * PHASES, PHASES - 1)] += seconds;
        vp_id last = running[sample->thread];
        running[sample->thread] = sample->stack;
        if (sample->time_ns && is_same_call(profile, last, sample->stack) && seconds < 2 * period)
            continue;
        double variance = sample->time_ns
                              ? pow(fmin(seconds, fmax(period, LARGEST_ERROR_SECONDS)), 2)
                              : seconds * period;
        into->own_variance += variance;
        into->total_variance += variance;
        /* For the callers that went on running, no stretch began. */
        if (sample->time_ns && seconds < 2 * period)
            stacks[common_caller(profile->stacks.items, last, sample->stack)].total_variance -=
                variance;
    }
    bool ok = running;
    free(running);
    return ok;
}

bool vp_measure_run(const vp_profile *profile, bool wall, const vp_id *group_of, size_t groups,
                    vp_measures *measures) {
    *measures = (vp_measures){.self = calloc(groups + 1, sizeof(vp_measure)),
                              .total = calloc(groups + 1, sizeof(vp_measure))};
    uint64_t start_ns, end_ns;
    vp_profile_span(profile, &start_ns, &end_ns);
    sum *stacks = calloc(profile->stacks.count, sizeof *stacks);
    bool ok = measures->self && measures->total && stacks &&
              sum_stacks(profile, wall, stacks, start_ns, end_ns);
    vp_aggregate sums;
    ok &= vp_aggregate_stacks(profile, (vp_sum_type){sizeof(sum), add_sum}, stacks, group_of,
                              groups, &sums);
    if (ok) {
        const sum *whole = sums.by_stack, *own = sums.self, *total = sums.total;
        bool timed = end_ns > start_ns;
        measures->whole = measure(whole, whole->total_variance, whole, timed);
        for (size_t group = 0; group <= groups; group++) {
            measures->self[group] = measure(&own[group], own[group].own_variance, whole, timed);
            measures->total[group] =
                measure(&total[group], total[group].total_variance, whole, timed);
        }
    }
    vp_aggregate_free(&sums);
    return ok;
}

void vp_measures_free(vp_measures *measures) {
    free(measures->self);
    free(measures->total);
    *measures = (vp_measures){0};
}
