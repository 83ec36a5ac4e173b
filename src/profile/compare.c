#include "profile/compare.h"

#include <math.h>

#include "profile/measures.h"

/* What is assumed of the scatter between runs, as standard deviations relative to a time. Several
 * runs a side replace these with what they show; the assumption then counts as PRIOR_RUNS more. */
#define MACHINE_SCATTER 0.10  /* of everything at once */
#define FUNCTION_SCATTER 0.02 /* of one function against those that run beside it */
#define PRIOR_RUNS 2.0
/* Whatever slows a machine hits some code harder than other code, by about this part of it. */
#define UNEVEN_DRIFT 0.2
/* An interrupt or a stall of the whole machine is charged to whatever happened to run. */
#define STRAY_SECONDS 0.004
/* The chance that a comparison of unchanged runs names anything. */
#define FALSE_ALARMS 0.02
/* Changes below this share of the whole are not worth naming. */
#define SMALLEST_SHARE 0.002

typedef struct {
    size_t before, runs;
    vp_measures *measures; /* one a run */
    double *scales;        /* by run: the machine's slowness, against the first run's */
    double *values;        /* scratch, by run */
    bool drift_is_sure;    /* enough functions agree on it */
    bool shares_only;
} comparer;

typedef struct {
    double before, after, squares; /* means, and the squared distances from them */
} sides;

static sides sides_of(const comparer *self) {
    sides result = {0};
    for (size_t i = 0; i < self->runs; i++)
        if (i < self->before)
            result.before += self->values[i] / (double)self->before;
        else
            result.after += self->values[i] / (double)(self->runs - self->before);
    for (size_t i = 0; i < self->runs; i++)
        result.squares +=
            pow(self->values[i] - (i < self->before ? result.before : result.after), 2);
    return result;
}

/* What the variance of one run is multiplied by, in the difference of the two means. */
static double run_factor(const comparer *self) {
    return 1.0 / (double)self->before + 1.0 / (double)(self->runs - self->before);
}

static double blend_variance(const comparer *self, double assumed, double squares) {
    return (PRIOR_RUNS * assumed + squares) / (PRIOR_RUNS + (double)self->runs - 2);
}

/* How many standard deviations chance reaches in one of `tests` tries, either way. */
static double critical_value(const comparer *self, double tests) {
    double low = 0, high = 10;
    while (high - low > 1e-3) {
        double middle = (low + high) / 2;
        *(erfc(middle / sqrt(2)) > FALSE_ALARMS / tests ? &low : &high) = middle;
    }
    /* A measured variance calls for Student's distribution. This is the first term of its expansion
     * around the normal one. */
    double measured = (double)self->runs - 2, freedom = measured + PRIOR_RUNS;
    return high + (pow(high, 3) + high) / 4 * measured / (freedom * freedom);
}

typedef struct {
    double ratio, weight;
} vote;

static int compare_votes(const void *a, const void *b) {
    double first = ((const vote *)a)->ratio, second = ((const vote *)b)->ratio;
    return (first > second) - (first < second);
}

/* The median, weighted by precision, of how each function's time compares with the first run. */
static double find_scale(comparer *self, const vp_measures *run, size_t functions, vote *votes) {
    size_t count = 0;
    double sum = 0, heaviest = 0;
    for (size_t id = 1; id <= functions; id++) {
        vp_measure first = self->measures->self[id], other = run->self[id];
        if (first.seconds <= 0 || other.seconds <= 0)
            continue;
        /* The last term keeps the largest functions from outvoting all others. */
        double weight = 1 / (first.variance / pow(first.seconds, 2) +
                             other.variance / pow(other.seconds, 2) + pow(MACHINE_SCATTER, 2));
        votes[count++] = (vote){other.seconds / first.seconds, weight};
        sum += weight;
        heaviest = fmax(heaviest, weight);
    }
    self->drift_is_sure &= sum > 3 * heaviest;
    votes[count++] = (vote){1, heaviest / 2}; /* a tie goes to the machine being steady */
    qsort(votes, count, sizeof *votes, compare_votes);
    double left = (sum + heaviest / 2) / 2;
    size_t middle = 0;
    while (middle + 1 < count && (left -= votes[middle].weight) > 0)
        middle++;
    /* The votes near the median agree with it, and their mean is steadier. */
    double near_sum = 0, near_weight = 0;
    for (size_t i = 0; i < count; i++)
        if (fabs(log(votes[i].ratio / votes[middle].ratio)) < MACHINE_SCATTER / 2 &&
            votes[i].ratio != 1) {
            near_sum += votes[i].ratio * votes[i].weight;
            near_weight += votes[i].weight;
        }
    return near_weight > 0 ? near_sum / near_weight : votes[middle].ratio;
}

/* Estimates how much the machine changed speed. A shift that is too large for that is blamed on the
 * functions. */
static bool find_drift(comparer *self, vp_comparison *result) {
    vote *votes = malloc((result->matching.count + 1) * sizeof *votes);
    if (!votes)
        return false;
    for (size_t i = 0; i < self->runs; i++)
        self->values[i] = log(find_scale(self, &self->measures[i], result->matching.count, votes));
    free(votes);
    sides scale = sides_of(self);
    double variance = blend_variance(self, pow(MACHINE_SCATTER, 2), scale.squares);
    double limit = critical_value(self, 2) * sqrt(variance * run_factor(self));
    double drift = scale.after - scale.before;
    if (fabs(drift) > limit && !self->shares_only)
        drift = 0;
    result->drift = exp(drift);
    for (size_t i = 0; i < self->runs; i++)
        self->scales[i] = exp(i < self->before ? self->values[i] - scale.before
                                               : self->values[i] - scale.after + drift);
    return true;
}

static vp_change judge(comparer *self, const vp_comparison *result, vp_id id, bool total,
                       double critical) {
    double sampling = 0, burstiness = 0;
    for (size_t i = 0; i < self->runs; i++) {
        const vp_measure *measure = &(total ? self->measures[i].total : self->measures[i].self)[id];
        self->values[i] = measure->seconds;
        sampling += measure->variance / pow(self->scales[i], 2) / (double)self->runs;
        burstiness = fmax(burstiness, measure->burstiness);
    }
    sides raw = sides_of(self);
    for (size_t i = 0; i < self->runs; i++)
        self->values[i] /= self->scales[i];
    sides steady = sides_of(self);
    double scatter =
        pow(FUNCTION_SCATTER, 2) + pow(MACHINE_SCATTER * burstiness, 2) +
        pow(UNEVEN_DRIFT * (self->shares_only ? MACHINE_SCATTER : log(result->drift)), 2);
    double assumed = sampling + pow(STRAY_SECONDS, 2) + scatter * steady.before * steady.after;
    double variance = fmax(sampling, blend_variance(self, assumed, steady.squares));
    vp_change change = {raw.before, raw.after, steady.after - steady.before,
                        critical * sqrt(variance * run_factor(self))};
    /* An uncertain drift may explain a change away, but it must not create one. */
    double seen = copysign(1, change.excess) * (raw.after - raw.before);
    change.significant = fabs(change.excess) > change.noise &&
                         fabs(change.excess) > SMALLEST_SHARE * result->whole.before &&
                         (self->drift_is_sure || self->shares_only || seen > change.noise);
    return change;
}

static void judge_whole(comparer *self, vp_comparison *result) {
    double sampling = 0;
    for (size_t i = 0; i < self->runs; i++) {
        self->values[i] = self->measures[i].whole.seconds;
        sampling += self->measures[i].whole.variance / (double)self->runs;
    }
    sides whole = sides_of(self);
    double assumed = sampling + pow(MACHINE_SCATTER, 2) * whole.before * whole.after;
    double variance = blend_variance(self, assumed, whole.squares) * run_factor(self);
    result->whole = (vp_change){whole.before, whole.after, whole.after - whole.before,
                                critical_value(self, 2) * sqrt(variance)};
    result->whole.significant =
        !self->shares_only && fabs(result->whole.excess) > result->whole.noise;
}

static int rank(const vp_function_change *change) {
    return change->self.significant ? 0 : change->total.significant ? 1 : 2;
}

/* Changed own times go by size. Callers inherit a change, so of those the one that it matters most
 * to leads. What is within noise goes by size and likelihood together. */
static double prominence(const vp_function_change *change) {
    if (change->self.significant)
        return fabs(change->self.excess);
    if (change->total.significant)
        return fabs(change->total.excess) / change->total.noise;
    return pow(change->self.excess, 2) / change->self.noise;
}

static int compare_changes(const void *a, const void *b) {
    const vp_function_change *first = a, *second = b;
    if (rank(first) != rank(second))
        return rank(first) - rank(second);
    if (prominence(first) != prominence(second))
        return prominence(first) > prominence(second) ? -1 : 1;
    return first->match < second->match ? -1 : 1;
}

static bool judge_functions(comparer *self, const vp_profile *const *runs, vp_comparison *result) {
    size_t count = result->matching.count;
    if (!vp_array_reserve(&result->functions, count + 1))
        return false;
    vp_function_change *changes = result->functions.items;
    for (size_t i = 0; i < self->runs; i++)
        for (vp_id id = 1; id < runs[i]->functions.count; id++) {
            vp_id match = result->matching.of[i][id];
            changes[match - 1] = (vp_function_change){match, runs[i], id};
        }
    double tests = 2; /* the whole has the other half of the false alarms */
    for (size_t id = 1; id <= count; id++)
        tests += 2 * (self->measures->total[id].seconds > SMALLEST_SHARE * result->whole.before);
    double critical = critical_value(self, tests), net = 0;
    for (size_t i = 0; i < count; i++) {
        vp_function_change change = changes[i];
        change.self = judge(self, result, change.match, false, critical);
        change.total = judge(self, result, change.match, true, critical);
        net += change.self.significant ? change.self.excess : 0;
        if (change.total.before > 0 || change.total.after > 0)
            changes[result->functions.count++] = change;
    }
    qsort(changes, result->functions.count, sizeof *changes, compare_changes);
    if (result->whole.before > 0)
        result->slowdown =
            (result->whole.significant ? result->whole.excess : net) / result->whole.before;
    return true;
}

bool vp_compare(const vp_profile *const *runs, vp_compare_options options, vp_comparison *result) {
    *result = (vp_comparison){0};
    size_t count = options.before + options.after;
    comparer self = {options.before,
                     count,
                     calloc(count, sizeof(vp_measures)),
                     calloc(count, sizeof(double)),
                     calloc(count, sizeof(double)),
                     .drift_is_sure = true,
                     .shares_only = options.shares_only};
    bool ok = self.measures && self.scales && self.values &&
              vp_match_functions(runs, count, &result->matching);
    for (size_t i = 0; ok && i < count; i++)
        ok = vp_measure_run(runs[i], options.wall, result->matching.of[i], result->matching.count,
                            &self.measures[i]);
    if (ok)
        judge_whole(&self, result);
    ok = ok && find_drift(&self, result) && judge_functions(&self, runs, result);
    for (size_t i = 0; self.measures && i < count; i++)
        vp_measures_free(&self.measures[i]);
    free(self.measures);
    free(self.scales);
    free(self.values);
    if (!ok)
        vp_comparison_free(result);
    return ok;
}

void vp_comparison_free(vp_comparison *comparison) {
    vp_matching_free(&comparison->matching);
    vp_array_free(&comparison->functions);
}
