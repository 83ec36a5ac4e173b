/* A clock's samples are evenly spaced, so a long stretch of one function is uncertain only at its
 * ends. The variance is therefore estimated from the differences between a thread's successive
 * samples, as is usual for systematic sampling. For code that changes between most samples, that
 * comes to the binomial variance. */
#include "profile/variance.h"

#include <math.h>

#include "platform/system.h"
#include "profile/aggregate.h"

/* A wait whose length was measured is uncertain only by the CPU time of the call. */
#define TIMING_ERROR_NS (300 * VP_MICROSECOND)
/* This bounds the work for a deep recursion, whose outer functions hardly ever change. */
enum { MOST_FRAMES = 1024 };

typedef struct {
    vp_id stack;
    double variance; /* that it adds where it differs from a neighbour */
    uint64_t end_ns;
    vp_id charged; /* the group whose self time it is */
} sighting;

/* All that totals need of a stack, in one place, since the time goes to cache misses. */
typedef struct {
    vp_id parent;
    vp_id group; /* 0 for a recursive call, which adds nothing to a total */
} node;

typedef struct {
    const vp_profile *profile;
    const vp_variances *result;
    vp_id *waiters;
    node *nodes;
    uint64_t guessed_period_ns;
    /* By group: the latest change in which it was left, and entered. */
    uint64_t (*marks)[2], change;
} estimator;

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

static node *make_nodes(const vp_profile *profile, const vp_variances *variances) {
    vp_stack_groups groups;
    node *nodes = vp_group_stacks(profile, variances->group_of, variances->groups, &groups)
                      ? calloc(profile->stacks.count, sizeof *nodes)
                      : NULL;
    for (size_t i = 1; nodes && i < profile->stacks.count; i++)
        nodes[i] =
            (node){profile->stacks.items[i].parent, groups.outermost[i] ? groups.of_stack[i] : 0};
    vp_stack_groups_free(&groups);
    return nodes;
}

static sighting sight(const estimator *self, const vp_sample *sample, double variance) {
    vp_id function = vp_charged_function(self->profile, self->waiters, sample);
    return (sighting){sample->stack, variance, sample->time_ns, self->result->group_of[function]};
}

static void add_exclusive(double *variances, vp_id first, vp_id second, const sighting sides[2]) {
    if (first != second) {
        variances[first] += sides[0].variance;
        variances[second] += sides[1].variance;
    }
}

/* A function's total is in doubt if it is in only one of the two stacks. */
static void add_inclusive(estimator *self, const sighting sides[2]) {
    vp_id at[2] = {sides[0].stack, sides[1].stack}, groups[2][MOST_FRAMES];
    size_t counts[2] = {0};
    uint64_t change = ++self->change;
    /* The frames that the two have in common are left out. A parent has the lower number. */
    while (at[0] != at[1] && counts[0] + counts[1] < MOST_FRAMES) {
        int side = at[1] > at[0];
        node frame = self->nodes[at[side]];
        at[side] = frame.parent;
        groups[side][counts[side]++] = frame.group;
        self->marks[frame.group][side] = change;
    }
    for (int side = 0; side < 2; side++)
        for (size_t i = 0; i < counts[side]; i++)
            if (groups[side][i] && self->marks[groups[side][i]][!side] != change)
                self->result->total[groups[side][i]] += sides[side].variance;
    if (!sides[0].stack || !sides[1].stack)
        self->result->total[0] += sides[0].variance + sides[1].variance;
}

static void add_change(estimator *self, sighting before, sighting after) {
    const sighting sides[2] = {before, after};
    add_exclusive(self->result->self, before.charged, after.charged, sides);
    if (before.stack == after.stack)
        return;
    for (size_t i = 0; i < self->result->partition_count; i++) {
        vp_partition partition = self->result->partitions[i];
        add_exclusive(partition.variances, partition.part_of[before.stack],
                      partition.part_of[after.stack], sides);
    }
    if (self->result->total)
        add_inclusive(self, sides);
}

/* Samples on a CPU and polls of waits are taken apart from one another. Polls fall at uneven times,
 * so each stretch of waiting counts by itself. */
static void add_sample(estimator *self, const vp_sample *sample, sighting *latest) {
    bool runs = sample->state == VP_STATE_RUNNING;
    double ns =
        (double)(sample->is_timed ? VP_MIN(sample->weight_ns, TIMING_ERROR_NS) : sample->weight_ns);
    sighting next = sight(self, sample, ns * ns / 2);
    if (!runs && sample->time_ns - sample->weight_ns > latest->end_ns + VP_MICROSECOND * 10) {
        add_change(self, *latest, (sighting){0});
        *latest = (sighting){0};
    }
    /* The tick's samples of the kernel are few and heavy among those of a perf clock. They come by
     * chance even in the midst of one function. */
    if (runs && latest->stack && next.variance > 6 * latest->variance)
        add_change(self, next, (sighting){0});
    add_change(self, *latest, next);
    *latest = next;
}

/* Without a time, it is a sum of samples whose order is unknown, and so a Poisson count. */
static void add_untimed(estimator *self, const vp_sample *sample) {
    const vp_profile *profile = self->profile;
    uint64_t period_ns =
        profile->processes.items[profile->threads.items[sample->thread].process].period_ns;
    if (!period_ns && !self->guessed_period_ns)
        self->guessed_period_ns = guess_period(profile);
    double variance =
        (double)sample->weight_ns * (double)(period_ns ? period_ns : self->guessed_period_ns);
    add_change(self, sight(self, sample, variance), (sighting){0});
}

bool vp_estimate_variances(const vp_profile *profile, bool wall, const vp_variances *variances) {
    estimator self = {profile, variances, vp_waiter_stacks(profile),
                      .marks = calloc(variances->groups + 1, sizeof *self.marks)};
    self.nodes = variances->total ? make_nodes(profile, variances) : NULL;
    sighting(*latest)[2] = calloc(profile->threads.count, sizeof *latest);
    bool ok = self.waiters && (self.nodes || !variances->total) && self.marks && latest;
    for (size_t i = 0; ok && i < profile->samples.count; i++) {
        const vp_sample *sample = &profile->samples.items[i];
        if (!vp_in_view(sample, wall))
            continue;
        if (profile->metric.is_bytes)
            add_change(&self, sight(&self, sample, profile->metric.variances[i]), (sighting){0});
        else if (sample->time_ns)
            add_sample(&self, sample, &latest[sample->thread][sample->state != VP_STATE_RUNNING]);
        else
            add_untimed(&self, sample);
    }
    for (size_t i = 0; ok && i < 2 * profile->threads.count; i++)
        add_change(&self, latest[i / 2][i % 2], (sighting){0});
    free(latest);
    free(self.nodes);
    free(self.marks);
    free(self.waiters);
    return ok;
}

double vp_margin_of(double variance) {
    const double standard_errors = 1.96;
    return standard_errors * sqrt(variance);
}
