/* The view's time by function, line, kind of code, group and label. */
#include "report/parts.h"

#include <string.h>

#include "profile/aggregate.h"
#include "profile/filter.h"
#include "report/wait_reason.h"
#include "report/words.h"

static int compare_functions(const void *a, const void *b) {
    const vp_hot_function *first = a, *second = b;
    int order = vp_descending(first->self_ns, second->self_ns);
    order = order ? order : vp_descending(first->total_ns, second->total_ns);
    return order ? order : vp_descending(second->function, first->function);
}

/* The sums by stack cannot tell a wait from work, so this goes through the samples. */
static void charge_waits(vp_summary *summary, uint64_t *self) {
    const vp_profile *profile = summary->profile;
    vp_id *waiters = vp_waiter_stacks(profile);
    summary->failed |= !waiters;
    memset(self, 0, profile->functions.count * sizeof *self);
    for (size_t i = 0; waiters && i < profile->samples.count; i++) {
        const vp_sample *sample = &profile->samples.items[i];
        if (vp_in_view(sample, true) &&
            !(summary->options.omit_idle && vp_is_idle(summary, sample)))
            self[summary->same_function[vp_charged_function(profile, waiters, sample)]] +=
                sample->weight_ns;
    }
    free(waiters);
}

static void find_functions(vp_summary *summary, uint64_t *self, const uint64_t *total) {
    const vp_profile *profile = summary->profile;
    if (summary->options.wall)
        charge_waits(summary, self);
    for (vp_id id = 1; id < profile->functions.count; id++)
        if (total[id] && strcmp(profile->functions.items[id].file, VP_GROUP_FILE) != 0)
            vp_summary_push(summary, &summary->functions,
                            (vp_hot_function){id, self[id], total[id]});
    vp_sort(&summary->functions, compare_functions);
}

static int compare_lines(const void *a, const void *b) {
    const vp_hot_line *first = a, *second = b;
    int order = vp_descending(first->ns, second->ns);
    return order ? order : vp_descending(second->frame, first->frame);
}

typedef vp_id line_finder(const vp_summary *summary, vp_id stack);

/* Gives an array by frame, for the caller to free. */
static vp_hot_line *add_up_lines(vp_summary *summary, line_finder *line_of) {
    const vp_profile *profile = summary->profile;
    vp_hot_line *lines = vp_summary_alloc(summary, profile->frames.count, sizeof *lines);
    bool *is_native = vp_summary_alloc(summary, profile->functions.count, sizeof *is_native);
    for (size_t id = 1; is_native && id < profile->functions.count; id++)
        is_native[id] = !strcmp(profile->functions.items[id].kind, VP_KIND_NATIVE);
    for (vp_id id = 0; lines && is_native && id < profile->stacks.count; id++) {
        uint64_t ns = summary->weights[id];
        if (!ns)
            continue;
        vp_id frame = line_of(summary, id);
        lines[frame].frame = frame;
        lines[frame].ns += ns;
        lines[frame].native_ns += is_native[vp_function_of_stack(summary, id)] ? ns : 0;
        lines[frame].import_ns += vp_owner_imports(summary, id) ? ns : 0;
    }
    free(is_native);
    for (size_t i = 0; lines && summary->options.wall && i < summary->waits.count; i++) {
        const vp_wait *wait = &summary->waits.items[i];
        if (vp_is_asleep(wait->state) &&
            (wait->idle ? !summary->options.omit_idle : wait->reason == VP_WAIT_JOINING))
            lines[line_of(summary, wait->stack)].for_others_ns += wait->ns;
    }
    return lines;
}

static void find_lines(vp_summary *summary) {
    const vp_profile *profile = summary->profile;
    vp_hot_line *innermost = add_up_lines(summary, vp_line_of_stack);
    vp_hot_line *owners = add_up_lines(summary, vp_owner_of_stack);
    for (vp_id id = 0; innermost && owners && id < profile->frames.count; id++) {
        if (innermost[id].ns && profile->frames.items[id].line)
            vp_summary_push(summary, &summary->lines, innermost[id]);
        if (owners[id].ns)
            vp_summary_push(summary, &summary->own_lines, owners[id]);
    }
    free(innermost);
    free(owners);
    vp_sort(&summary->lines, compare_lines);
    vp_sort(&summary->own_lines, compare_lines);
}

static int compare_shares(const void *a, const void *b) {
    const vp_share *first = a, *second = b;
    int order = vp_descending(first->ns, second->ns);
    return order ? order : strcmp(first->name, second->name);
}

/* Moves a tally into a sorted list. Its keys are pointers to the summary's texts. */
static void list_shares(vp_summary *summary, vp_tally *names, vp_shares *shares) {
    for (size_t i = 0; i < names->entries.count; i++) {
        vp_tally_entry entry = names->entries.items[i];
        vp_summary_push(summary, shares,
                        (vp_share){(const char *)(uintptr_t)entry.key, entry.amount});
    }
    vp_sort(shares, compare_shares);
    vp_tally_free(names);
}

static const char *name_kind(vp_summary *summary, const char *kind, bool jit) {
    if (!*kind || !strcmp(kind, VP_KIND_MARKER))
        return *kind ? "runtime" : "unknown";
    return jit && strcmp(kind, VP_KIND_JIT) != 0 ? vp_say(summary, "%s jit", kind) : kind;
}

static void find_kinds(vp_summary *summary) {
    const vp_profile *profile = summary->profile;
    vp_tally kinds = {&summary->failed}, names = {&summary->failed};
    for (size_t id = 0; id < profile->stacks.count; id++) {
        vp_id frame = profile->stacks.items[id].frame;
        bool jit = profile->frames.items[frame].flags & VP_FRAME_JIT;
        if (summary->weights[id])
            vp_tally_add(&kinds,
                         (uint64_t)(uintptr_t)vp_frame_function(profile, frame)->kind * 2 + jit,
                         summary->weights[id]);
    }
    for (size_t i = 0; i < kinds.entries.count; i++) {
        vp_tally_entry entry = kinds.entries.items[i];
        const char *name =
            name_kind(summary, (const char *)(uintptr_t)(entry.key / 2), entry.key & 1);
        vp_tally_add(&names, (uintptr_t)vp_say(summary, "%s", name), entry.amount);
    }
    list_shares(summary, &names, &summary->kinds);
    vp_tally_free(&kinds);
}

static const char *name_group(vp_summary *summary, vp_id stack) {
    const vp_profile *profile = summary->profile;
    const char *name = "";
    for (int left = 8; stack && left; stack = profile->stacks.items[stack].parent, left--)
        name = vp_say(summary, "%s%s%s",
                      vp_frame_function(profile, profile->stacks.items[stack].frame)->name,
                      *name ? " " : "", name);
    return name;
}

static void find_groups(vp_summary *summary) {
    vp_tally groups = {&summary->failed}, lines = {&summary->failed}, hottest = {&summary->failed};
    for (vp_id id = 1; id < summary->profile->stacks.count; id++) {
        vp_id group = summary->stacks[id].group;
        if (group && summary->weights[id]) {
            vp_tally_add(&groups, group, summary->weights[id]);
            vp_tally_add(&lines, vp_pair(group, vp_place_of_stack(summary, id)),
                         summary->weights[id]);
        }
    }
    vp_tally_sort(&groups);
    vp_tally_sort(&lines);
    for (size_t i = 0; i < lines.entries.count; i++) {
        uint64_t key = lines.entries.items[i].key;
        if (!vp_tally_get(&hottest, key >> 32))
            vp_tally_add(&hottest, key >> 32, (vp_id)key);
    }
    for (size_t i = 0; i < groups.entries.count; i++) {
        vp_tally_entry entry = groups.entries.items[i];
        vp_summary_push(summary, &summary->groups,
                        (vp_share){name_group(summary, (vp_id)entry.key), entry.amount,
                                   (vp_id)vp_tally_get(&hottest, entry.key)});
    }
    vp_tally_free(&groups);
    vp_tally_free(&lines);
    vp_tally_free(&hottest);
}

static void find_labels(vp_summary *summary) {
    const vp_profile *profile = summary->profile;
    uint64_t *by_set = vp_summary_alloc(summary, profile->label_sets.count, sizeof *by_set);
    for (size_t i = 0; by_set && profile->label_sets.count > 1 && i < profile->samples.count; i++)
        if (vp_in_view(&profile->samples.items[i], summary->options.wall))
            by_set[profile->samples.items[i].labels] += profile->samples.items[i].weight_ns;
    vp_tally labels = {&summary->failed};
    for (size_t id = 1; by_set && id < profile->label_sets.count; id++) {
        vp_label_set set = profile->label_sets.items[id];
        for (uint32_t i = 0; by_set[id] && i < set.count; i++)
            vp_tally_add(
                &labels,
                (uintptr_t)vp_say(summary, "%s=%s", set.labels[i].key, set.labels[i].value),
                by_set[id]);
    }
    list_shares(summary, &labels, &summary->labels);
    free(by_set);
}

void vp_find_hot_code(vp_summary *summary) {
    const vp_profile *profile = summary->profile;
    uint64_t *weights = vp_summary_alloc(summary, profile->stacks.count, sizeof *weights);
    if (weights)
        memcpy(weights, summary->weights, profile->stacks.count * sizeof *weights);
    vp_aggregate sums;
    if (vp_aggregate_groups(profile, vp_uint64_sums, weights, &summary->calls, &sums)) {
        summary->view_ns = *(uint64_t *)sums.by_stack;
        find_functions(summary, sums.self, sums.total);
        vp_find_path(summary, sums.by_stack);
    } else {
        summary->failed = true;
    }
    vp_aggregate_free(&sums);
    find_lines(summary);
    find_kinds(summary);
    find_groups(summary);
    find_labels(summary);
}
