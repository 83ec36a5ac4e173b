/* A clock's samples are evenly spaced, so a long stretch of one function is uncertain only at its
 * ends. The variance is therefore estimated from the differences between a thread's successive
 * samples, as is usual for systematic sampling. For code that changes between most samples, that
 * comes to the binomial variance. */
#include "report/margins.h"

#include <math.h>

#include "platform/system.h"
#include "report/parts.h"

/* A longer wait was seen by several polls, so only its ends are uncertain, by about a poll each. */
#define USUAL_POLL_NS (7 * VP_MILLISECOND)
/* This bounds the work for a deep recursion, whose outer functions hardly ever change. */
enum { MOST_FRAMES = 1024 };

typedef struct {
    vp_id stack;
    double variance; /* that it adds where it differs from a neighbour */
    uint64_t end_ns;
} sighting;

typedef struct {
    vp_summary *summary;
    vp_margins margins;
    /* By function: the latest change in which it was left, and entered. */
    uint64_t (*marks)[2], change;
} estimator;

static vp_id function_at(const estimator *self, vp_id stack) {
    const vp_profile *profile = self->summary->profile;
    return self->summary
        ->same_function[profile->frames.items[profile->stacks.items[stack].frame].function];
}

static vp_id line_at(const vp_summary *summary, vp_id stack) {
    vp_id line = summary->stacks[stack].vm;
    return line ? line : summary->same_line[summary->profile->stacks.items[stack].frame];
}

static void add_exclusive(double *variances, vp_id first, vp_id second, const sighting sides[2]) {
    if (first != second) {
        variances[first] += sides[0].variance;
        variances[second] += sides[1].variance;
    }
}

static void add_change(estimator *self, sighting before, sighting after) {
    const vp_stack *stacks = self->summary->profile->stacks.items;
    const sighting sides[2] = {before, after};
    if (before.stack == after.stack)
        return;
    add_exclusive(self->margins.self, function_at(self, before.stack),
                  function_at(self, after.stack), sides);
    add_exclusive(self->margins.lines, line_at(self->summary, before.stack),
                  line_at(self->summary, after.stack), sides);
    /* The first round marks the functions above the frames that the two have in common. */
    self->change++;
    for (int round = 0; round < 2; round++) {
        vp_id at[2] = {before.stack, after.stack};
        for (int steps = 0; at[0] != at[1] && steps < MOST_FRAMES; steps++) {
            int side = at[1] > at[0];
            vp_id function = function_at(self, at[side]);
            uint64_t *marks = self->marks[function];
            at[side] = stacks[at[side]].parent;
            if (round && marks[!side] != self->change) {
                self->margins.total[function] += sides[side].variance;
                marks[!side] = self->change;
            }
            marks[side] = self->change;
        }
    }
}

/* Samples on a CPU and polls of waits are taken apart from one another. Polls fall at uneven times,
 * so each stretch of waiting counts by itself. */
static void add_sample(estimator *self, const vp_sample *sample, sighting *latest) {
    bool runs = sample->state == VP_STATE_RUNNING;
    double ns = (double)(runs ? sample->weight_ns : VP_MIN(sample->weight_ns, USUAL_POLL_NS));
    sighting next = {sample->stack, ns * ns / 2, sample->time_ns};
    if (!runs && sample->time_ns - sample->weight_ns > latest->end_ns + VP_MICROSECOND * 10) {
        add_change(self, *latest, (sighting){0});
        *latest = (sighting){0};
    }
    add_change(self, *latest, next);
    *latest = next;
}

vp_margins vp_find_margins(vp_summary *summary) {
    const vp_profile *profile = summary->profile;
    estimator self = {summary,
                      {vp_summary_alloc(summary, profile->functions.count, sizeof(double)),
                       vp_summary_alloc(summary, profile->functions.count, sizeof(double)),
                       vp_summary_alloc(summary, profile->frames.count, sizeof(double))},
                      vp_summary_alloc(summary, profile->functions.count, sizeof *self.marks)};
    sighting(*latest)[2] = vp_summary_alloc(summary, profile->threads.count, sizeof *latest);
    if (summary->failed) {
        vp_margins_free(&self.margins);
    } else {
        for (size_t i = 0; i < profile->samples.count; i++) {
            const vp_sample *sample = &profile->samples.items[i];
            if (vp_in_view(sample, summary->options.wall))
                add_sample(&self, sample,
                           &latest[sample->thread][sample->state != VP_STATE_RUNNING]);
        }
        for (size_t i = 0; i < 2 * profile->threads.count; i++)
            add_change(&self, latest[i / 2][i % 2], (sighting){0});
    }
    free(latest);
    free(self.marks);
    return self.margins;
}

void vp_margins_free(vp_margins *margins) {
    free(margins->self);
    free(margins->total);
    free(margins->lines);
    *margins = (vp_margins){0};
}

uint64_t vp_margin_ns(const double *variances, vp_id id) {
    const double standard_errors = 1.96;
    return variances ? (uint64_t)VP_MIN(standard_errors * sqrt(variances[id]), 1e18) : 0;
}
