#include "profile/compare.h"

#include <math.h>
#include <string.h>

#include "profile/calls.h"
#include "profile/filter.h"
#include "profile/measures.h"
#include "profile/origin.h"
#include "profile/variance.h"

/* What is assumed of the scatter between runs, as standard deviations relative to a time. Several
 * runs a side replace these with what they show; the assumption then counts as PRIOR_RUNS more. */
#define MACHINE_SCATTER 0.10  /* of everything at once */
#define FUNCTION_SCATTER 0.02 /* of one function against those that run beside it */
#define PRIOR_RUNS 2.0
/* Whatever slows a machine hits some code harder than other code, by about this part of it. */
#define UNEVEN_DRIFT 0.2
/* An interrupt or a stall of the whole machine is charged to whatever happened to run. */
#define STRAY_SECONDS 0.004
/* A function of which one run sampled no block may still have had this many mebibytes. */
#define STRAY_MEBIBYTES 0.25
/* The chance that a comparison of unchanged runs names anything. */
#define FALSE_ALARMS 0.02
/* So many whole votes, or more than two functions, must agree on a drift. */
#define FEWEST_AGREEING 2.5
/* A function with less of its change attributed to it mostly passes time on. */
#define LEAST_OWN_PART 0.15
/* Changes below this share of the whole are not worth naming. */
#define SMALLEST_SHARE 0.002

typedef struct {
    size_t before, runs;
    vp_measures *measures; /* one a run */
    double *scales;        /* by run: the machine's slowness, against the first run's */
    double *values;        /* scratch, by run */
    bool drift_is_sure;    /* enough functions agree on it */
    double doubtful_drift; /* the logarithm of one that too few agree on */
    bool shares_only, wall;
    bool of_bytes; /* which do not depend on the machine's speed */
    const vp_profile *const *profiles;
    bool *is_users, *has_changed; /* by matched function */
    vp_calls *calls;
} comparer;

typedef struct {
    double before, after, squares; /* means, and the squared distances from them */
} sides;

static double side_size(const comparer *self, size_t run) {
    return (double)(run < self->before ? self->before : self->runs - self->before);
}

static sides sides_of(const comparer *self) {
    sides result = {0};
    for (size_t i = 0; i < self->runs; i++)
        *(i < self->before ? &result.before : &result.after) +=
            self->values[i] / side_size(self, i);
    for (size_t i = 0; i < self->runs; i++)
        result.squares +=
            pow(self->values[i] - (i < self->before ? result.before : result.after), 2);
    return result;
}

/* What the variance of one run is multiplied by, in the difference of the two means. */
static double run_factor(const comparer *self) {
    return 1.0 / (double)self->before + 1.0 / (double)(self->runs - self->before);
}

static double stray_variance(const comparer *self) {
    return pow(self->of_bytes ? STRAY_MEBIBYTES : STRAY_SECONDS, 2);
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
    double ratio, variance, weight;
    vp_id caller;
} vote;

static int compare_votes(const void *a, const void *b) {
    double first = ((const vote *)a)->ratio, second = ((const vote *)b)->ratio;
    return (first > second) - (first < second);
}

/* Each call gives the ratio of its time to that in the first run. However many calls a function of
 * the user's makes, they have one vote between them: more input would slow them all. */
static size_t collect_votes(const comparer *self, const vp_measures *run, vote *votes,
                            double *by_caller) {
    const double whole_vote = 1 / pow(MACHINE_SCATTER, 2);
    size_t count = 0;
    for (size_t id = 1; id <= self->calls->list.count; id++) {
        vp_measure first = self->measures->of[VP_MEASURE_PART][id],
                   other = run->of[VP_MEASURE_PART][id];
        vp_id caller = self->calls->list.items[id - 1].caller;
        by_caller[caller] = 0;
        if (first.seconds <= 0 || other.seconds <= 0)
            continue;
        double variance =
            first.variance / pow(first.seconds, 2) + other.variance / pow(other.seconds, 2);
        votes[count++] = (vote){other.seconds / first.seconds, variance,
                                1 / (variance + 1 / whole_vote), caller};
    }
    for (size_t i = 0; i < count; i++)
        by_caller[votes[i].caller] += votes[i].caller ? votes[i].weight : 0;
    for (size_t i = 0; i < count; i++)
        votes[i].weight *= whole_vote / fmax(by_caller[votes[i].caller], whole_vote);
    return count;
}

/* The weighted median of the votes. */
static double find_scale(comparer *self, const vp_measures *run, vote *votes, double *by_caller) {
    size_t count = collect_votes(self, run, votes, by_caller);
    double sum = 0, heaviest = 0;
    for (size_t i = 0; i < count; i++) {
        sum += votes[i].weight;
        heaviest = fmax(heaviest, votes[i].weight);
    }
    votes[count++] = (vote){1, .weight = heaviest / 2}; /* a tie goes to the machine being steady */
    qsort(votes, count, sizeof *votes, compare_votes);
    double left = (sum + heaviest / 2) / 2;
    size_t middle = 0;
    while (middle + 1 < count && (left -= votes[middle].weight) > 0)
        middle++;
    /* The votes near the median agree with it, and their mean is steadier. */
    double near_sum = 0, near_weight = 0, agreeing = 0;
    for (size_t i = 0; i < count; i++) {
        double distance = fabs(log(votes[i].ratio / votes[middle].ratio));
        if (distance < MACHINE_SCATTER / 2 && votes[i].ratio != 1) {
            near_sum += votes[i].ratio * votes[i].weight;
            near_weight += votes[i].weight;
        }
        if (distance < MACHINE_SCATTER + 2 * sqrt(votes[i].variance))
            agreeing += votes[i].weight;
    }
    self->drift_is_sure &=
        agreeing > sum / 2 && agreeing > FEWEST_AGREEING / pow(MACHINE_SCATTER, 2);
    return near_weight > 0 ? near_sum / near_weight : votes[middle].ratio;
}

/* Estimates how much the machine changed speed. A shift that is too large for that is blamed on the
 * functions. */
static bool find_drift(comparer *self, vp_comparison *result) {
    vote *votes = malloc((self->calls->list.count + 1) * sizeof *votes);
    double *by_caller = calloc(result->matching.count + 1, sizeof *by_caller);
    bool ok = votes && by_caller;
    for (size_t i = 1; ok && i < self->runs; i++)
        self->values[i] = self->of_bytes && !self->shares_only
                              ? 0
                              : log(find_scale(self, &self->measures[i], votes, by_caller));
    self->values[0] = 0;
    free(votes);
    free(by_caller);
    if (!ok)
        return false;
    sides scale = sides_of(self);
    double variance = blend_variance(self, pow(MACHINE_SCATTER, 2), scale.squares);
    double limit = critical_value(self, 2) * sqrt(variance * run_factor(self));
    double drift = scale.after - scale.before;
    if (!self->shares_only && (fabs(drift) > limit || !self->drift_is_sure)) {
        self->doubtful_drift = fabs(drift) > limit ? 0 : drift;
        drift = 0;
    }
    result->drift = exp(drift);
    for (size_t i = 0; i < self->runs; i++)
        self->scales[i] = exp(i < self->before ? self->values[i] - scale.before
                                               : self->values[i] - scale.after + drift);
    return true;
}

static vp_change judge(comparer *self, const vp_comparison *result, vp_id id, vp_measure_kind kind,
                       double critical) {
    double sampling = 0, burstiness = 0, of_difference = 0;
    for (size_t i = 0; i < self->runs; i++) {
        const vp_measure *measure = &self->measures[i].of[kind][id];
        self->values[i] = measure->seconds;
        sampling += measure->variance / pow(self->scales[i], 2) / (double)self->runs;
        of_difference += measure->variance / pow(side_size(self, i), 2);
        burstiness = fmax(burstiness, measure->burstiness);
    }
    sides raw = sides_of(self);
    for (size_t i = 0; i < self->runs; i++)
        self->values[i] /= self->scales[i];
    sides steady = sides_of(self);
    double scatter =
        pow(FUNCTION_SCATTER, 2) + pow(MACHINE_SCATTER * burstiness, 2) +
        pow(UNEVEN_DRIFT * (self->shares_only ? MACHINE_SCATTER : log(result->drift)), 2);
    double assumed = sampling + stray_variance(self) + scatter * steady.before * steady.after;
    double variance = fmax(sampling, blend_variance(self, assumed, steady.squares));
    vp_change change = {raw.before, raw.after, steady.after - steady.before,
                        critical * sqrt(variance * run_factor(self)), vp_margin_of(of_difference)};
    /* A doubtful drift may explain a change away, but it must not create one. */
    if (change.excess * self->doubtful_drift > 0)
        change.noise += fabs(expm1(self->doubtful_drift)) * steady.before;
    change.significant = fabs(change.excess) > change.noise &&
                         fabs(change.excess) > SMALLEST_SHARE * result->whole.before;
    return change;
}

static void judge_whole(comparer *self, vp_comparison *result) {
    double sampling = 0, of_difference = 0;
    for (size_t i = 0; i < self->runs; i++) {
        self->values[i] = self->measures[i].whole.seconds;
        sampling += self->measures[i].whole.variance / (double)self->runs;
        of_difference += self->measures[i].whole.variance / pow(side_size(self, i), 2);
    }
    sides whole = sides_of(self);
    double assumed =
        sampling + stray_variance(self) +
        pow(self->of_bytes ? FUNCTION_SCATTER : MACHINE_SCATTER, 2) * whole.before * whole.after;
    double variance = blend_variance(self, assumed, whole.squares) * run_factor(self);
    result->whole =
        (vp_change){whole.before, whole.after, whole.after - whole.before,
                    critical_value(self, 2) * sqrt(variance), vp_margin_of(of_difference)};
    result->whole.significant =
        !self->shares_only && fabs(result->whole.excess) > result->whole.noise;
}

const vp_change *vp_headline_change(const vp_function_change *change) {
    if (!change->attributed.significant)
        return change->total.significant && !change->self.significant ? &change->total
                                                                      : &change->self;
    double part = change->attributed.excess / change->total.excess;
    bool leads_callees =
        change->is_users && change->total.significant && part < 1 && part > LEAST_OWN_PART &&
        !vp_ends_with(change->function.profile->functions.items[change->function.id].name, ">");
    return leads_callees ? &change->total : &change->attributed;
}

static int rank(const vp_function_change *change) {
    return change->attributed.significant ? 0
           : change->self.significant     ? 1
           : change->total.significant    ? 2
                                          : 3;
}

/* Changes of its own go by size. Callers inherit a change, so of those the one that it matters most
 * to leads. What is within noise goes by size and likelihood together. */
static double prominence(const vp_function_change *change) {
    if (change->attributed.significant)
        return fabs(vp_headline_change(change)->excess);
    if (change->self.significant)
        return fabs(change->self.excess);
    if (change->total.significant)
        return fabs(change->total.excess) / (change->is_group ? 1 : change->total.noise);
    if (change->is_group)
        return fabs(change->total.excess);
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

/* A lambda or a comprehension counts as part of the function that it is in. */
static bool is_inner_expression(const vp_function *function) {
    return vp_ends_with(function->name, ">") && strcmp(function->name, "<module>") != 0;
}

/* Until they are sorted, the result's functions are in the order of their numbers. */
static bool list_functions(comparer *self, vp_comparison *result) {
    size_t count = result->matching.count;
    self->is_users = calloc(count + 1, sizeof(bool));
    self->has_changed = calloc(count + 1, sizeof(bool));
    if (!self->is_users || !self->has_changed || !vp_array_reserve(&result->functions, count + 1))
        return false;
    result->functions.count = count;
    for (size_t i = 0; i < self->runs; i++) {
        const vp_profile *profile = self->profiles[i];
        uint8_t *origins = vp_origins_of(profile);
        if (!origins)
            return false;
        for (vp_id id = 1; id < profile->functions.count; id++) {
            vp_id match = result->matching.of[i][id];
            self->is_users[match] |= origins[id] == VP_ORIGIN_USER &&
                                     !is_inner_expression(&profile->functions.items[id]);
            result->functions.items[match - 1] =
                (vp_function_change){match,
                                     {profile, id},
                                     self->is_users[match],
                                     !strcmp(profile->functions.items[id].file, VP_GROUP_FILE)};
        }
        free(origins);
    }
    return true;
}

/* Frees `part_of`, which is NULL if memory ran out. */
static bool measure_run(comparer *self, const vp_comparison *result, size_t run, vp_id *part_of,
                        size_t parts) {
    vp_measures_free(&self->measures[run]);
    bool ok =
        part_of && vp_measure_run(self->profiles[run], self->wall,
                                  (vp_numbering){result->matching.of[run], result->matching.count},
                                  (vp_numbering){part_of, parts}, &self->measures[run]);
    free(part_of);
    return ok;
}

/* The first round only numbers the calls, since each run has a measure for those of all runs. */
static bool measure_calls(comparer *self, const vp_comparison *result) {
    bool ok = true;
    for (int round = 0; round < 2; round++)
        for (size_t i = 0; ok && i < self->runs; i++) {
            vp_id *calls = vp_number_calls(self->calls, self->profiles[i], result->matching.of[i],
                                           self->is_users);
            ok = round ? measure_run(self, result, i, calls, self->calls->list.count)
                       : calls != NULL;
            if (!round)
                free(calls);
        }
    return ok;
}

static vp_id *attribute_stacks(const comparer *self, const vp_profile *profile,
                               const vp_id *match_of) {
    vp_id *owners = calloc(profile->stacks.count, sizeof *owners);
    for (vp_id id = 1; owners && id < profile->stacks.count; id++) {
        vp_stack stack = profile->stacks.items[id];
        vp_id function = match_of[profile->frames.items[stack.frame].function];
        vp_id outer = owners[stack.parent];
        bool takes_over =
            self->has_changed[function] && (self->is_users[function] || !self->is_users[outer]);
        owners[id] = takes_over ? function : outer;
    }
    return owners;
}

static double critical_value_for_functions(const comparer *self, const vp_comparison *result) {
    double tests = 2; /* the whole has the other half of the false alarms */
    for (size_t id = 1; id <= result->matching.count; id++)
        tests += 2 * (self->measures->of[VP_MEASURE_TOTAL][id].seconds >
                      SMALLEST_SHARE * result->whole.before);
    return critical_value(self, tests);
}

/* The greatest rise and fall among the calls of one function. */
typedef struct {
    double seconds[2];
    vp_id callee[2];
} extremes;

/* A function has also changed if a call of its own rose while another of its callees fell. */
static void judge_calls(comparer *self, const vp_comparison *result, double critical,
                        extremes *by_caller) {
    for (vp_id id = 1; id <= self->calls->list.count; id++) {
        vp_call call = self->calls->list.items[id - 1];
        if (!call.caller)
            continue;
        vp_change change = judge(self, result, id, VP_MEASURE_PART, critical);
        extremes *known = &by_caller[call.caller];
        bool fell = change.excess < 0;
        self->has_changed[call.caller] |= change.significant;
        if (fabs(change.excess) > known->seconds[fell]) {
            known->seconds[fell] = fabs(change.excess);
            known->callee[fell] = call.callee;
        }
    }
}

static bool judge_functions(comparer *self, vp_comparison *result) {
    size_t count = result->functions.count;
    vp_function_change *changes = result->functions.items;
    extremes *by_caller = calloc(count + 1, sizeof *by_caller);
    if (!by_caller)
        return false;
    double critical = critical_value_for_functions(self, result);
    judge_calls(self, result, critical, by_caller);
    for (vp_function_change *change = changes; change < changes + count; change++) {
        change->self = judge(self, result, change->match, VP_MEASURE_SELF, critical);
        change->total = judge(self, result, change->match, VP_MEASURE_TOTAL, critical);
        self->has_changed[change->match] |=
            !change->is_group && (change->self.significant || change->total.significant);
    }
    bool ok = true;
    for (size_t i = 0; ok && i < self->runs; i++)
        ok = measure_run(self, result, i,
                         attribute_stacks(self, self->profiles[i], result->matching.of[i]), count);
    for (vp_function_change *change = changes; ok && change < changes + count; change++) {
        change->attributed = judge(self, result, change->match, VP_MEASURE_PART, critical);
        const extremes *calls = &by_caller[change->match];
        bool fell = change->attributed.excess < 0;
        if (calls->callee[fell] && calls->seconds[fell] > fabs(change->attributed.excess) / 2)
            change->cause = changes[calls->callee[fell] - 1].function;
    }
    free(by_caller);
    return ok;
}

static void conclude(vp_comparison *result) {
    vp_function_change *changes = result->functions.items;
    size_t kept = 0;
    double net = 0;
    for (size_t i = 0; i < result->functions.count; i++) {
        net += changes[i].attributed.significant ? changes[i].attributed.excess : 0;
        if (changes[i].total.before > 0 || changes[i].total.after > 0)
            changes[kept++] = changes[i];
    }
    result->functions.count = kept;
    qsort(changes, kept, sizeof *changes, compare_changes);
    /* A heap's view may be empty, and a limit must then still catch growth. */
    double base = result->metric.is_bytes ? fmax(result->whole.before, STRAY_MEBIBYTES)
                                          : result->whole.before;
    if (base > 0)
        result->slowdown = (result->whole.significant ? result->whole.excess : net) / base;
}

bool vp_compare(const vp_profile *const *runs, vp_compare_options options, vp_comparison *result) {
    *result = (vp_comparison){.metric = runs[0]->metric};
    size_t count = options.before + options.after;
    vp_calls calls = {0};
    comparer self = {options.before,
                     count,
                     calloc(count, sizeof(vp_measures)),
                     calloc(count, sizeof(double)),
                     calloc(count, sizeof(double)),
                     .drift_is_sure = true,
                     .shares_only = options.shares_only,
                     .wall = options.wall,
                     .of_bytes = runs[0]->metric.is_bytes,
                     .profiles = runs,
                     .calls = &calls};
    bool ok = self.measures && self.scales && self.values &&
              vp_match_functions(runs, count, &result->matching) && list_functions(&self, result) &&
              measure_calls(&self, result);
    if (ok)
        judge_whole(&self, result);
    ok = ok && find_drift(&self, result) && judge_functions(&self, result);
    if (ok)
        conclude(result);
    for (size_t i = 0; self.measures && i < count; i++)
        vp_measures_free(&self.measures[i]);
    free(self.measures);
    free(self.scales);
    free(self.values);
    free(self.is_users);
    free(self.has_changed);
    vp_calls_free(&calls);
    if (!ok)
        vp_comparison_free(result);
    return ok;
}

void vp_comparison_free(vp_comparison *comparison) {
    vp_matching_free(&comparison->matching);
    vp_array_free(&comparison->functions);
}
