#include "profile/aggregate.h"

#include <string.h>

#include "profile/origin.h"

uint64_t *vp_stack_weights(const vp_profile *profile, bool wall) {
    uint64_t *weights = calloc(profile->stacks.count, sizeof *weights);
    for (size_t i = 0; weights && i < profile->samples.count; i++) {
        const vp_sample *sample = &profile->samples.items[i];
        if (vp_in_view(sample, wall))
            weights[sample->stack] += sample->weight_ns;
    }
    return weights;
}

/* Of a stack's functions, a wait goes to the innermost of the highest rank. */
static uint8_t rank_as_waiter(const vp_profile *profile, const vp_function *function) {
    if (vp_is_vm_function(function))
        return 2;
    return function->module && !vp_is_system_library(profile->modules.items[function->module].path);
}

vp_id *vp_waiter_stacks(const vp_profile *profile) {
    vp_id *waiters = calloc(profile->stacks.count, sizeof *waiters);
    uint8_t *ranks = calloc(profile->functions.count, 1), *best = calloc(profile->stacks.count, 1);
    bool ok = waiters && ranks && best;
    for (vp_id id = 1; ok && id < profile->functions.count; id++)
        ranks[id] = rank_as_waiter(profile, &profile->functions.items[id]);
    for (vp_id id = 1; ok && id < profile->stacks.count; id++) {
        vp_stack stack = profile->stacks.items[id];
        uint8_t rank = ranks[profile->frames.items[stack.frame].function];
        best[id] = VP_MAX(rank, best[stack.parent]);
        waiters[id] = rank && rank == best[id] ? id : waiters[stack.parent];
    }
    free(ranks);
    free(best);
    if (ok)
        return waiters;
    free(waiters);
    return NULL;
}

static void add_uint64(void *sum, const void *part) {
    *(uint64_t *)sum += *(const uint64_t *)part;
}

const vp_sum_type vp_uint64_sums = {sizeof(uint64_t), add_uint64};

typedef struct {
    vp_id first_child, next_sibling;
} node;

/* Walks the tree depth first, and counts the calls of each group that are open on the way. */
static void mark_outermost(const vp_stack *stacks, const node *tree, uint32_t *open_calls,
                           const vp_stack_groups *groups) {
    for (vp_id at = tree[0].first_child; at;) {
        groups->outermost[at] = !open_calls[groups->of_stack[at]]++;
        vp_id next = tree[at].first_child;
        for (; !next && at; at = stacks[at].parent) {
            open_calls[groups->of_stack[at]]--;
            next = tree[at].next_sibling;
        }
        at = next;
    }
}

bool vp_group_stacks(const vp_profile *profile, const vp_id *group_of, size_t count,
                     vp_stack_groups *groups) {
    const vp_stack *stacks = profile->stacks.items;
    *groups = (vp_stack_groups){count, calloc(profile->stacks.count, sizeof(vp_id)),
                                calloc(profile->stacks.count, sizeof(bool))};
    node *tree = calloc(profile->stacks.count, sizeof *tree);
    uint32_t *open_calls = calloc(count + 1, sizeof *open_calls);
    bool ok = groups->of_stack && groups->outermost && tree && open_calls;
    if (ok) {
        for (vp_id id = 1; id < profile->stacks.count; id++) {
            vp_id function = profile->frames.items[stacks[id].frame].function;
            groups->of_stack[id] = group_of ? group_of[function] : function;
            tree[id].next_sibling = tree[stacks[id].parent].first_child;
            tree[stacks[id].parent].first_child = id;
        }
        mark_outermost(stacks, tree, open_calls, groups);
    }
    free(tree);
    free(open_calls);
    return ok;
}

void vp_stack_groups_free(vp_stack_groups *groups) {
    free(groups->of_stack);
    free(groups->outermost);
    *groups = (vp_stack_groups){0};
}

bool vp_aggregate_groups(const vp_profile *profile, vp_sum_type type, void *own,
                         const vp_stack_groups *groups, vp_aggregate *result) {
    char *by_stack = own, *self = calloc(groups->count + 1, type.size),
         *total = calloc(groups->count + 1, type.size);
    *result = (vp_aggregate){by_stack, self, total};
    if (!by_stack || !self || !total || !groups->of_stack || !groups->outermost)
        return false;
    for (size_t id = 1; id < profile->stacks.count; id++)
        type.add(self + groups->of_stack[id] * type.size, by_stack + id * type.size);
    /* A parent has a lower number than its callees, so one pass from the end completes each sum. */
    for (size_t id = profile->stacks.count; --id;) {
        const char *with_callees = by_stack + id * type.size;
        if (groups->outermost[id])
            type.add(total + groups->of_stack[id] * type.size, with_callees);
        type.add(by_stack + profile->stacks.items[id].parent * type.size, with_callees);
    }
    return true;
}

bool vp_aggregate_stacks(const vp_profile *profile, vp_sum_type type, void *own,
                         const vp_id *group_of, size_t count, vp_aggregate *result) {
    vp_stack_groups groups;
    bool ok = vp_group_stacks(profile, group_of, count, &groups);
    ok &= vp_aggregate_groups(profile, type, own, &groups, result);
    result->groups = groups;
    return ok;
}

void vp_aggregate_free(vp_aggregate *aggregate) {
    free(aggregate->by_stack);
    free(aggregate->self);
    free(aggregate->total);
    vp_stack_groups_free(&aggregate->groups);
    *aggregate = (vp_aggregate){0};
}

static int compare_times(const void *a, const void *b) {
    const vp_sample *first = a, *second = b;
    return (first->time_ns > second->time_ns) - (first->time_ns < second->time_ns);
}

static void sort_by_time(vp_sample *samples, size_t count) {
    for (size_t i = 1; i < count; i++)
        if (samples[i].time_ns < samples[i - 1].time_ns) {
            qsort(samples, count, sizeof *samples, compare_times);
            return;
        }
}

/* Turns the size of each bucket into the place where it starts, and gives the sum. */
static size_t start_buckets(size_t *buckets, size_t count) {
    size_t sum = 0;
    for (size_t i = 0; i < count; i++) {
        size_t size = buckets[i];
        buckets[i] = sum;
        sum += size;
    }
    return sum;
}

bool vp_samples_by_thread(const vp_profile *profile, bool wall, vp_samples *samples) {
    const vp_sample *all = profile->samples.items;
    size_t *next = calloc(profile->threads.count, sizeof *next);
    if (!next)
        return false;
    for (size_t i = 0; i < profile->samples.count; i++)
        next[all[i].thread] += vp_in_view(&all[i], wall);
    size_t count = start_buckets(next, profile->threads.count);
    bool ok = vp_array_reserve(samples, count + 1);
    if (ok) {
        samples->count = count;
        for (size_t i = 0; i < profile->samples.count; i++)
            if (vp_in_view(&all[i], wall))
                samples->items[next[all[i].thread]++] = all[i];
        for (size_t thread = 0, start = 0; thread < profile->threads.count; start = next[thread++])
            sort_by_time(samples->items + start, next[thread] - start);
    }
    free(next);
    return ok;
}

size_t vp_thread_run(const vp_samples *samples, size_t first) {
    size_t end = first;
    while (end < samples->count && samples->items[end].thread == samples->items[first].thread)
        end++;
    return end - first;
}

static int compare_circumstances(const void *a, const void *b) {
    const vp_sample *first = a, *second = b;
    if (first->stack != second->stack)
        return first->stack < second->stack ? -1 : 1;
    if (first->thread != second->thread)
        return first->thread < second->thread ? -1 : 1;
    if (first->labels != second->labels)
        return first->labels < second->labels ? -1 : 1;
    return (int)first->state - (int)second->state;
}

/* Buckets first: sorting many short runs is several times as fast as sorting the whole. */
static bool sort_by_circumstances(vp_sample *samples, size_t count, size_t stacks) {
    /* With so few samples, going through a bucket for every stack would cost more than it saves. */
    if (count < stacks / 16) {
        qsort(samples, count, sizeof *samples, compare_circumstances);
        return true;
    }
    size_t *next = calloc(stacks, sizeof *next);
    vp_sample *copy = malloc((count + 1) * sizeof *copy);
    bool ok = next && copy;
    if (ok) {
        memcpy(copy, samples, count * sizeof *copy);
        for (size_t i = 0; i < count; i++)
            next[copy[i].stack]++;
        start_buckets(next, stacks);
        for (size_t i = 0; i < count; i++)
            samples[next[copy[i].stack]++] = copy[i];
        for (size_t stack = 0, start = 0; stack < stacks; start = next[stack++])
            qsort(samples + start, next[stack] - start, sizeof *samples, compare_circumstances);
    }
    free(next);
    free(copy);
    return ok;
}

bool vp_merge_samples(vp_sample *samples, size_t *count, size_t stacks) {
    if (*count && !sort_by_circumstances(samples, *count, stacks))
        return false;
    size_t kept = 0;
    for (size_t i = 0; i < *count; i++)
        if (kept && !compare_circumstances(&samples[kept - 1], &samples[i]))
            samples[kept - 1].weight_ns += samples[i].weight_ns;
        else
            samples[kept++] = samples[i];
    *count = kept;
    return true;
}
