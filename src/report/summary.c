#include "report/parts.h"

#include <string.h>

#include "base/progress.h"
#include "profile/aggregate.h"
#include "report/heap.h"
#include "report/margins.h"

void *vp_summary_alloc(vp_summary *summary, size_t count, size_t size) {
    void *memory = calloc(count + 1, size);
    summary->failed |= !memory;
    return memory;
}

void *vp_find_or_append(vp_summary *summary, void *items, size_t *count, size_t size,
                        vp_map *places, uint64_t key, const void *fresh) {
    uint64_t place = vp_map_get(places, key);
    if (place)
        return (char *)items + (place - 1) * size;
    summary->failed = summary->failed || !vp_map_put(places, key, *count + 1);
    return summary->failed ? NULL : memcpy((char *)items + (*count)++ * size, fresh, size);
}

/* Remembers, for each key, the first record that had it. */
typedef struct {
    vp_intern keys;
    VP_ARRAY(vp_id) firsts;
} dedup_table;

static vp_id first_with_key(vp_summary *summary, dedup_table *known, const void *key, size_t size,
                            vp_id id) {
    uint32_t number = vp_intern_add(&known->keys, key, size);
    if (number > known->firsts.count)
        vp_summary_push(summary, &known->firsts, id);
    summary->failed |= !number;
    return summary->failed ? 0 : known->firsts.items[number - 1];
}

static void free_table(dedup_table *known) {
    vp_intern_free(&known->keys);
    vp_array_free(&known->firsts);
}

static void find_equal_code(vp_summary *summary) {
    const vp_profile *profile = summary->profile;
    dedup_table known = {0};
    for (vp_id id = 1; id < profile->functions.count; id++) {
        const vp_function *function = &profile->functions.items[id];
        bool placed = !function->module;
        uintptr_t key[] = {(uintptr_t)function->kind, (uintptr_t)function->name,
                           (uintptr_t)profile->modules.items[function->module].path,
                           placed ? (uintptr_t)function->file : 0, placed ? function->line : 0};
        summary->same_function[id] = first_with_key(summary, &known, key, sizeof key, id);
    }
    free_table(&known);
    for (vp_id id = 1; id < profile->frames.count; id++) {
        const vp_frame *frame = &profile->frames.items[id];
        uint64_t key[] = {vp_pair(summary->same_function[frame->function], frame->line),
                          profile->functions.items[frame->function].source_hash};
        summary->same_line[id] = first_with_key(summary, &known, key, sizeof key, id);
    }
    free_table(&known);
    summary->failed |= !vp_group_stacks(profile, summary->same_function, profile->functions.count,
                                        &summary->calls);
}

bool *vp_stacks_under(vp_summary *summary, bool (*matches)(const vp_function *function)) {
    const vp_profile *profile = summary->profile;
    bool *functions = vp_summary_alloc(summary, profile->functions.count, sizeof *functions);
    bool *stacks = vp_summary_alloc(summary, profile->stacks.count, sizeof *stacks);
    for (vp_id id = 1; functions && id < profile->functions.count; id++)
        functions[id] = matches(&profile->functions.items[id]);
    for (vp_id id = 1; functions && stacks && id < profile->stacks.count; id++)
        stacks[id] = stacks[profile->stacks.items[id].parent] ||
                     functions[vp_function_of_stack(summary, id)];
    free(functions);
    return stacks;
}

uint64_t vp_negligible_ns(const vp_summary *summary) {
    uint64_t ns = 0;
    for (size_t id = 0; id < summary->profile->stacks.count; id++)
        ns += summary->weights[id];
    return ns / 1000;
}

bool vp_mostly_waits(const vp_summary *summary) {
    return summary->state_ns[VP_STATE_RUNNING] + summary->state_ns[VP_STATE_RUNNABLE] <
               summary->wall_ns / 2 &&
           summary->state_ns[VP_STATE_LOCK] + summary->state_ns[VP_STATE_BLOCKED] >
               summary->wall_ns / 2;
}

static bool has_only_wall_time(const vp_profile *profile) {
    for (size_t id = 1; id < profile->processes.count; id++)
        if (strcmp(profile->processes.items[id].clock, VP_CLOCK_WALL) != 0)
            return false;
    return profile->processes.count > 1;
}

vp_summary *vp_summarise(const vp_profile *profile, vp_summary_options options) {
    typedef void step(vp_summary *);
    static step *const for_time[] = {find_equal_code,     vp_find_wrappers,      vp_find_owners,
                                     vp_find_threads,     vp_find_roles,         vp_find_waits,
                                     vp_find_hot_code,    vp_find_imports,       vp_find_margins,
                                     vp_find_hot_threads, vp_find_memory_growth, vp_find_requests,
                                     vp_summarise_peak,   vp_find_trust,         vp_find_findings};
    static step *const for_bytes[] = {find_equal_code,       vp_find_wrappers, vp_find_owners,
                                      vp_find_native_owners, vp_find_threads,  vp_find_hot_code,
                                      vp_find_imports,       vp_find_margins,  vp_find_hot_threads,
                                      vp_find_memory_growth, vp_find_heap,     vp_find_trust,
                                      vp_find_findings};
    step *const *steps = profile->metric.is_bytes ? for_bytes : for_time;
    size_t count = profile->metric.is_bytes ? VP_COUNT(for_bytes) : VP_COUNT(for_time);
    vp_summary *summary = calloc(1, sizeof *summary);
    if (!summary)
        return NULL;
    summary->profile = profile;
    summary->only_wall_time = !profile->metric.is_bytes && has_only_wall_time(profile);
    options.wall |= summary->only_wall_time;
    options.margins_of_totals |= profile->metric.is_bytes;
    summary->options = options;
    summary->same_function = vp_summary_alloc(summary, profile->functions.count, sizeof(vp_id));
    summary->same_line = vp_summary_alloc(summary, profile->frames.count, sizeof(vp_id));
    summary->stacks = vp_summary_alloc(summary, profile->stacks.count, sizeof(vp_stack_facts));
    summary->thread_rows = vp_summary_alloc(summary, profile->threads.count, sizeof(uint32_t));
    summary->wait_hints = vp_summary_alloc(summary, profile->functions.count, 1);
    summary->weights = vp_stack_weights(profile, options.wall);
    summary->origins = vp_origins_of(profile);
    summary->failed |= !summary->weights || !summary->origins;
    for (size_t i = 0; i < count && !summary->failed; i++) {
        vp_progress_part("Summing", i, count);
        steps[i](summary);
    }
    if (!summary->failed)
        return summary;
    vp_summary_free(summary);
    return NULL;
}

void vp_summary_free(vp_summary *summary) {
    if (!summary)
        return;
    vp_array_free(&summary->findings);
    vp_array_free(&summary->functions);
    vp_array_free(&summary->lines);
    vp_array_free(&summary->own_lines);
    vp_array_free(&summary->imports);
    vp_array_free(&summary->path);
    vp_array_free(&summary->kinds);
    vp_array_free(&summary->groups);
    vp_array_free(&summary->labels);
    vp_array_free(&summary->waits);
    for (vp_state state = 0; state < VP_STATES; state++)
        vp_map_free(&summary->idle[state]);
    vp_array_free(&summary->routes);
    vp_array_free(&summary->slowest_requests);
    vp_array_free(&summary->threads);
    vp_array_free(&summary->processes);
    vp_heap_summary_free(summary->heap);
    free(summary->same_function);
    free(summary->same_line);
    free(summary->origins);
    free(summary->passes_on);
    free(summary->wrappers);
    free(summary->wait_hints);
    vp_stack_groups_free(&summary->calls);
    vp_margins_free(&summary->margins);
    free(summary->stacks);
    free(summary->weights);
    free(summary->thread_rows);
    vp_array_free(&summary->known_callees);
    vp_map_free(&summary->callees_by_owner);
    vp_intern_free(&summary->texts);
    vp_buffer_free(&summary->source);
    free(summary);
}
