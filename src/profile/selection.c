#include "profile/selection.h"

#include <string.h>

#include "platform/pattern.h"
#include "profile/origin.h"

void vp_profile_span(const vp_profile *profile, uint64_t *start_ns, uint64_t *end_ns) {
    uint64_t start = UINT64_MAX, end = 0;
    for (size_t i = 1; i < profile->processes.count; i++) {
        if (profile->processes.items[i].start_ns)
            start = VP_MIN(start, profile->processes.items[i].start_ns);
        end = VP_MAX(end, profile->statuses.items[i].time_ns);
    }
    bool started = start != UINT64_MAX;
    for (size_t i = 0; i < profile->samples.count; i++) {
        const vp_sample *sample = &profile->samples.items[i];
        if (!started && sample->time_ns > sample->weight_ns)
            start = VP_MIN(start, sample->time_ns - sample->weight_ns);
        end = VP_MAX(end, sample->time_ns);
    }
    for (size_t i = 0; i < profile->heap_changes.count; i++)
        end = VP_MAX(end, profile->heap_changes.items[i].time_ns);
    *start_ns = start == UINT64_MAX ? 0 : start;
    *end_ns = start == UINT64_MAX ? 0 : VP_MAX(start, end);
}

static bool same_key(const char *a, const char *b) {
    size_t size = strcspn(a, "=");
    return size == strcspn(b, "=") && !memcmp(a, b, size);
}

static bool has_label(vp_label_set set, const char *wanted) {
    size_t size = strcspn(wanted, "=");
    for (uint32_t i = 0; i < set.count; i++)
        if (strlen(set.labels[i].key) == size && !memcmp(set.labels[i].key, wanted, size))
            return !wanted[size] || !strcmp(set.labels[i].value, wanted + size + 1);
    return false;
}

static bool passes_labels(vp_label_set set, const vp_rule *rules, size_t count) {
    for (size_t i = 0; i < count; i++) {
        bool passes = rules[i].kind != VP_RULE_LABEL;
        for (size_t other = 0; !passes && other < count; other++)
            passes = rules[other].kind == VP_RULE_LABEL &&
                     same_key(rules[i].value, rules[other].value) &&
                     has_label(set, rules[other].value);
        if (!passes)
            return false;
    }
    return true;
}

/* Such a pattern means that library, and not all in a virtual environment that is named after it.
 */
static bool names_a_library(const vp_profile *profile, const vp_pattern *pattern) {
    for (size_t id = 1; id < profile->functions.count; id++) {
        const char *part = vp_library_path(profile->functions.items[id].file);
        if (part && vp_pattern_found_in(pattern, part))
            return true;
    }
    return false;
}

static bool matches_path(const vp_pattern *pattern, const char *path, bool from_root) {
    const char *part = from_root ? vp_library_path(path) : NULL;
    return *path && vp_pattern_found_in(pattern, part ? part : path);
}

static bool matches(const vp_profile *profile, vp_rule rule, const vp_pattern *pattern, size_t id,
                    bool from_root) {
    if (rule.kind == VP_RULE_FOCUS || rule.kind == VP_RULE_HIDE) {
        const vp_function *function = &profile->functions.items[id];
        return !strcmp(function->name, rule.value) ||
               vp_pattern_found_in(pattern, function->name) ||
               matches_path(pattern, function->file, from_root) ||
               (function->module &&
                matches_path(pattern, profile->modules.items[function->module].path, from_root));
    }
    bool thread = rule.kind == VP_RULE_THREAD;
    if (*rule.value && !rule.value[strspn(rule.value, "0123456789")])
        return strtoull(rule.value, NULL, 10) ==
               (thread ? profile->threads.items[id].tid : profile->processes.items[id].pid);
    const char *name =
        thread ? profile->threads.items[id].name : profile->processes.items[id].command;
    return !strcmp(name, rule.value) || vp_pattern_found_in(pattern, name);
}

/* Marks the records that a rule of `kind` matches. With no such rule, each gets `by_default`. */
static bool *mark(const vp_profile *profile, const vp_rule *rules, size_t count, vp_rule_kind kind,
                  size_t records, bool by_default, vp_error *error) {
    bool *marks = calloc(records, sizeof *marks);
    if (!marks) {
        vp_fail_memory(error);
        return NULL;
    }
    for (size_t i = 0; i < count; i++) {
        if (rules[i].kind != kind)
            continue;
        vp_pattern *pattern = vp_pattern_new(rules[i].value, error);
        if (!pattern) {
            free(marks);
            return NULL;
        }
        bool from_root = (kind == VP_RULE_FOCUS || kind == VP_RULE_HIDE) &&
                         !strpbrk(rules[i].value, "/|") && names_a_library(profile, pattern);
        for (size_t id = 1; id < records; id++)
            marks[id] = marks[id] || matches(profile, rules[i], pattern, id, from_root);
        vp_pattern_free(pattern);
        by_default = false;
    }
    if (by_default)
        memset(marks, true, records);
    return marks;
}

static bool select_times(const vp_profile *profile, const vp_rule *rules, size_t count,
                         vp_selection *selection, vp_error *error) {
    for (size_t i = 0; i < count; i++) {
        if (rules[i].kind != VP_RULE_FROM && rules[i].kind != VP_RULE_TO)
            continue;
        char *end;
        double seconds = strtod(rules[i].value, &end);
        if (end == rules[i].value || (*end && strcmp(end, "s") != 0) ||
            !(seconds >= 0 && seconds < 1e9))
            return vp_fail(error, "'%s' is not a number of seconds", rules[i].value);
        uint64_t start_ns, end_ns;
        vp_profile_span(profile, &start_ns, &end_ns);
        if (!start_ns && profile->samples.count)
            return vp_fail(error, "this profile holds no times to select by");
        /* A first sample's weight can reach back before the start, and this is to cut nothing. */
        if (rules[i].kind == VP_RULE_FROM && seconds == 0)
            start_ns = 0;
        *(rules[i].kind == VP_RULE_FROM ? &selection->from_ns : &selection->to_ns) =
            start_ns + (uint64_t)(seconds * 1e9);
    }
    return selection->from_ns < selection->to_ns ||
           vp_fail(error, "the time range ends before it begins");
}

bool vp_select(const vp_profile *profile, const vp_rule *rules, size_t count, vp_selection *self,
               vp_error *error) {
    *self = (vp_selection){.to_ns = UINT64_MAX};
    size_t processes = profile->processes.count, threads = profile->threads.count;
    size_t functions = profile->functions.count;
    self->label_sets = calloc(profile->label_sets.count, sizeof(bool));
    self->stacks = calloc(profile->stacks.count, sizeof(bool));
    if (!self->label_sets || !self->stacks)
        return vp_fail_memory(error);
    self->processes = mark(profile, rules, count, VP_RULE_PROCESS, processes, true, error);
    self->threads = mark(profile, rules, count, VP_RULE_THREAD, threads, true, error);
    self->hidden_functions = mark(profile, rules, count, VP_RULE_HIDE, functions, false, error);
    bool *focused = mark(profile, rules, count, VP_RULE_FOCUS, functions, true, error);
    for (size_t i = 0; focused && i < profile->stacks.count; i++) {
        vp_stack stack = profile->stacks.items[i];
        self->stacks[i] =
            self->stacks[stack.parent] || focused[profile->frames.items[stack.frame].function];
    }
    for (size_t i = 0; i < profile->label_sets.count; i++)
        self->label_sets[i] = passes_labels(profile->label_sets.items[i], rules, count);
    for (size_t i = 0; i < count; i++) {
        self->drops_samples |= rules[i].kind != VP_RULE_PROCESS && rules[i].kind < VP_RULE_HIDE;
        self->drops_stacks |= rules[i].kind <= VP_RULE_THREAD || rules[i].kind == VP_RULE_FOCUS;
    }
    bool ok = self->processes && self->threads && self->hidden_functions && focused;
    free(focused);
    return ok && select_times(profile, rules, count, self, error);
}

void vp_selection_free(vp_selection *selection) {
    free(selection->processes);
    free(selection->threads);
    free(selection->label_sets);
    free(selection->stacks);
    free(selection->hidden_functions);
}
