#include "profile/heap.h"

#include <string.h>

#include "base/intern.h"
#include "profile/filter.h"

bool vp_has_heap(const vp_profile *profile) {
    for (size_t id = 1; id < profile->statuses.count; id++)
        if (profile->statuses.items[id].heap.interval_bytes)
            return true;
    return profile->heap_changes.count > 0;
}

const char *vp_heap_view_name(vp_heap_view view) {
    static const char *const names[VP_HEAP_VIEWS] = {"peak", "live", "allocated"};
    return names[view];
}

/* A damaged file can hold any figures, so sums wrap around and do not overflow. */
static int64_t sum_of(int64_t sum, int64_t part, int sign) {
    return (int64_t)((uint64_t)sum + (uint64_t)part * (uint64_t)sign);
}

void vp_add_heap_amount(vp_heap_amount *sum, vp_heap_amount part, int sign) {
    *sum = (vp_heap_amount){sum_of(sum->bytes, part.bytes, sign),
                            sum_of(sum->blocks, part.blocks, sign),
                            sum_of(sum->variance, part.variance, sign)};
}

static vp_id process_of(const vp_profile *profile, vp_id thread) {
    return profile->threads.items[thread].process;
}

typedef struct {
    uint64_t key[4]; /* the pid, when sampling began, and the record's start and end */
    vp_id id;
} dated_process;

static int compare_processes(const void *a, const void *b) {
    const dated_process *first = a, *second = b;
    for (size_t i = 0; i < VP_COUNT(first->key); i++)
        if (first->key[i] != second->key[i])
            return first->key[i] < second->key[i] ? -1 : 1;
    return first->id < second->id ? -1 : 1;
}

static uint64_t cut_time(const vp_profile *profile) {
    for (size_t i = 0; i < profile->notes.count; i++)
        if (!strcmp(profile->notes.items[i].key, VP_NOTE_CUT_AT))
            return strtoull(profile->notes.items[i].value, NULL, 10);
    return 0;
}

/* A record takes over with its first change, so that nothing is held twice or not at all. */
static void link_records(vp_heap_sums *heap, const dated_process *order, size_t count,
                         const uint64_t *first_change_ns) {
    for (size_t i = 1; i < count; i++) {
        vp_heap_process *before = &heap->processes[order[i - 1].id];
        vp_id id = order[i].id;
        if (memcmp(order[i - 1].key, order[i].key, 2 * sizeof(uint64_t)) != 0)
            continue;
        heap->processes[id].first = before->first;
        before->next = id;
        before->until_ns = first_change_ns[id] ? first_change_ns[id] : order[i].key[2];
        before->is_live = false;
    }
}

static bool find_processes(const vp_profile *profile, vp_heap_sums *heap) {
    size_t all = profile->processes.count, count = 0;
    heap->processes = calloc(all, sizeof *heap->processes);
    dated_process *order = calloc(all, sizeof *order);
    uint64_t *first_change_ns = calloc(all, sizeof *first_change_ns), cut_ns = cut_time(profile);
    bool ok = heap->processes && order && first_change_ns;
    for (size_t i = 0; ok && i < profile->heap_changes.count; i++) {
        const vp_heap_change *change = &profile->heap_changes.items[i];
        vp_id id = process_of(profile, change->thread);
        if (!first_change_ns[id] || change->time_ns < first_change_ns[id])
            first_change_ns[id] = change->time_ns;
        heap->processes[id].until_ns = VP_MAX(heap->processes[id].until_ns, change->time_ns);
    }
    for (vp_id id = 1; ok && id < all; id++) {
        const vp_process *process = &profile->processes.items[id];
        const vp_status *status = &profile->statuses.items[id];
        uint64_t end_ns = VP_MAX(heap->processes[id].until_ns, status->time_ns);
        heap->processes[id] = (vp_heap_process){id, 0, end_ns + 1, end_ns >= cut_ns};
        /* A record that has no change before the cut may not have taken over yet. */
        if (status->heap.began_ns && (first_change_ns[id] || process->start_ns < end_ns))
            order[count++] = (dated_process){
                {process->pid, status->heap.began_ns, process->start_ns, end_ns}, id};
    }
    if (ok) {
        qsort(order, count, sizeof *order, compare_processes);
        link_records(heap, order, count, first_change_ns);
    }
    for (vp_id id = 1; ok && id < all; id++) {
        if (heap->processes[id].next)
            continue;
        heap->dropped_blocks += profile->statuses.items[id].heap.dropped_blocks;
        heap->dropped_frees += profile->statuses.items[id].heap.dropped_frees;
    }
    free(order);
    free(first_change_ns);
    return ok;
}

static uint32_t number_site(vp_intern *keys, const vp_heap_change *change) {
    uint32_t key[] = {change->thread, change->stack, change->labels, change->allocator};
    return vp_intern_add(keys, key, sizeof key);
}

static bool add_changes(const vp_profile *profile, vp_heap_sums *heap) {
    vp_intern keys = {0};
    heap->site_of = calloc(profile->heap_changes.count + 1, sizeof *heap->site_of);
    bool ok = heap->site_of;
    for (size_t i = 0; ok && i < profile->heap_changes.count; i++) {
        const vp_heap_change *change = &profile->heap_changes.items[i];
        uint32_t number = number_site(&keys, change);
        vp_heap_site fresh = {change->thread, change->stack, change->labels, change->allocator};
        ok = number && (number <= heap->sites.count || vp_array_push(&heap->sites, fresh));
        if (!ok)
            break;
        vp_heap_site *site = &heap->sites.items[number - 1];
        heap->site_of[i] = number - 1;
        vp_add_heap_amount(&site->in[VP_VIEW_ALLOCATED], change->allocated, 1);
        if (!change->held.bytes ||
            change->time_ns >= heap->processes[process_of(profile, change->thread)].until_ns)
            continue;
        vp_add_heap_amount(&site->in[VP_VIEW_LIVE], change->held, 1);
        ok = vp_array_push(&heap->steps, (vp_heap_step){change->time_ns, number - 1, change->held});
    }
    vp_intern_free(&keys);
    return ok;
}

static bool end_processes(const vp_profile *profile, vp_heap_sums *heap) {
    uint64_t last_ns = 0;
    for (size_t id = 1; id < profile->processes.count; id++)
        last_ns = VP_MAX(last_ns, heap->processes[id].until_ns);
    for (uint32_t i = 0; i < heap->sites.count; i++) {
        vp_heap_site *site = &heap->sites.items[i];
        const vp_heap_process *process = &heap->processes[process_of(profile, site->thread)];
        vp_heap_step step = {process->until_ns, i};
        vp_add_heap_amount(&step.held, site->in[VP_VIEW_LIVE], -1);
        if (step.held.bytes && (process->next || process->until_ns < last_ns) &&
            !vp_array_push(&heap->steps, step))
            return false;
        if (!process->is_live)
            site->in[VP_VIEW_LIVE] = (vp_heap_amount){0};
    }
    return true;
}

static int compare_steps(const void *a, const void *b) {
    const vp_heap_step *first = a, *second = b;
    if (first->time_ns != second->time_ns)
        return first->time_ns < second->time_ns ? -1 : 1;
    return (first->site > second->site) - (first->site < second->site);
}

static bool find_peak(vp_heap_sums *heap) {
    const vp_heap_step *steps = heap->steps.items;
    size_t count = heap->steps.count, up_to_peak = 0;
    if (count)
        qsort(heap->steps.items, count, sizeof *steps, compare_steps);
    int64_t held = 0, most = 0;
    for (size_t i = 0; i < count; i++) {
        held = sum_of(held, steps[i].held.bytes, 1);
        if (i + 1 < count && steps[i + 1].time_ns == steps[i].time_ns)
            continue;
        vp_heap_level level = {steps[i].time_ns, (uint64_t)VP_MAX(held, 0)};
        if (!vp_array_push(&heap->timeline, level))
            return false;
        if (held > most) {
            most = held;
            up_to_peak = i + 1;
            heap->peak_ns = steps[i].time_ns;
        }
    }
    for (size_t i = 0; i < up_to_peak; i++)
        vp_add_heap_amount(&heap->sites.items[steps[i].site].in[VP_VIEW_PEAK], steps[i].held, 1);
    return true;
}

/* Where an allocation was lost to damage and its free was not, a sum is negative. */
static void add_totals(vp_heap_sums *heap) {
    for (size_t i = 0; i < heap->sites.count; i++)
        for (vp_heap_view view = 0; view < VP_HEAP_VIEWS; view++) {
            vp_heap_amount *amount = &heap->sites.items[i].in[view];
            *amount = amount->bytes <= 0
                          ? (vp_heap_amount){0}
                          : (vp_heap_amount){amount->bytes, VP_MAX(amount->blocks, 1),
                                             VP_MAX(amount->variance, 0)};
            vp_add_heap_amount(&heap->total[view], *amount, 1);
        }
}

bool vp_sum_heap(const vp_profile *profile, vp_heap_sums *heap) {
    *heap = (vp_heap_sums){0};
    if (!find_processes(profile, heap) || !add_changes(profile, heap) ||
        !end_processes(profile, heap) || !find_peak(heap))
        return false;
    add_totals(heap);
    return true;
}

void vp_heap_sums_free(vp_heap_sums *heap) {
    vp_array_free(&heap->sites);
    vp_array_free(&heap->steps);
    vp_array_free(&heap->timeline);
    free(heap->site_of);
    free(heap->processes);
    *heap = (vp_heap_sums){0};
}

static bool add_samples(const vp_heap_sums *heap, vp_heap_view view, vp_profile *result) {
    result->metric.variances = calloc(heap->sites.count + 1, sizeof(double));
    if (!result->metric.variances || !vp_array_reserve(&result->samples, heap->sites.count + 1))
        return false;
    for (size_t i = 0; i < heap->sites.count; i++) {
        const vp_heap_site *site = &heap->sites.items[i];
        if (!site->in[view].bytes)
            continue;
        result->metric.variances[result->samples.count] = vp_heap_variance(site->in[view]);
        result->samples.items[result->samples.count++] =
            (vp_sample){0, (uint64_t)site->in[view].bytes, site->thread, site->stack, site->labels};
    }
    return true;
}

bool vp_heap_samples(const vp_profile *profile, vp_heap_view view, vp_profile *result) {
    *result = *profile;
    memset(&result->samples, 0, sizeof result->samples);
    result->metric = (vp_metric){true, view};
    vp_heap_sums heap;
    bool ok = vp_sum_heap(profile, &heap) && add_samples(&heap, view, result);
    vp_heap_sums_free(&heap);
    return ok;
}

void vp_heap_samples_free(vp_profile *samples) {
    vp_array_free(&samples->samples);
    free(samples->metric.variances);
    samples->metric = (vp_metric){0};
}

bool vp_switch_to_heap(vp_profile *profile, vp_heap_view view) {
    vp_profile result;
    bool ok = vp_heap_samples(profile, view, &result);
    vp_heap_samples_free(ok ? profile : &result);
    if (ok)
        *profile = result;
    return ok;
}

bool vp_forget_heap_before(vp_profile *profile, uint64_t time_ns) {
    vp_heap_change *changes = profile->heap_changes.items;
    vp_intern keys = {0};
    VP_ARRAY(size_t) places = {0};
    size_t kept = 0;
    bool ok = true;
    for (size_t i = 0; ok && i < profile->heap_changes.count; i++) {
        vp_heap_change change = changes[i];
        const vp_status *status = &profile->statuses.items[process_of(profile, change.thread)];
        if (change.time_ns >= time_ns) {
            changes[kept++] = change;
            continue;
        }
        if (!change.held.bytes || (status->ending != VP_ENDING_NONE && status->time_ns < time_ns))
            continue;
        uint32_t number = number_site(&keys, &change);
        if (number && number <= places.count) {
            vp_add_heap_amount(&changes[places.items[number - 1]].held, change.held, 1);
            continue;
        }
        ok = number && vp_array_push(&places, kept);
        change.time_ns = time_ns - 1;
        change.allocated = (vp_heap_amount){0};
        changes[kept++] = change;
    }
    profile->heap_changes.count = kept;
    vp_intern_free(&keys);
    vp_array_free(&places);
    return ok;
}
