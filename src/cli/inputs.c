#include "cli/inputs.h"

#include <string.h>

#include "base/text.h"
#include "profile/filter.h"
#include "profile/heap.h"

const vp_option vp_view_options[] = {
    {"wall", 'w', NULL, "use wall time, which includes waiting, in place of CPU time"},
    {"peak", 0, NULL, "use the bytes that were held at the heap's peak"},
    {"live", 0, NULL, "use the bytes that were still held at the end"},
    {"allocated", 0, NULL, "use all the bytes that were allocated, freed or not"},
    {0},
};

/* An option's index is its vp_rule_kind, so the two lists must keep the same order. */
const vp_option vp_filter_options[] = {
    {"label", 0, "KEY[=VALUE]", "keep samples that have this label"},
    {"thread", 0, "ID|PATTERN", "keep threads with this ID, or whose name matches"},
    {"process", 0, "PID|PATTERN", "keep processes with this PID, or whose command matches"},
    {"from", 0, "SECONDS", "keep what happened from this long after the start"},
    {"to", 0, "SECONDS", "keep what happened up to this long after the start"},
    {"focus", 0, "PATTERN",
     "keep stacks with a frame whose name, file or module matches this regular expression"},
    {"hide", 0, "PATTERN", "remove frames that match, so that their time goes to their callers"},
    {"group-by", 0, "WHAT", "split by 'thread', 'process' or the key of a label"},
    {0},
};

bool vp_apply_filter_options(const vp_arguments *arguments, vp_profile **profile, vp_error *error) {
    VP_ARRAY(vp_rule) rules = {0};
    bool ok = true;
    for (size_t i = 0; ok && i < arguments->options.count; i++) {
        vp_given_option given = arguments->options.items[i];
        for (vp_rule_kind kind = 0; ok && kind < VP_RULE_KINDS; kind++)
            if (given.option == &vp_filter_options[kind])
                ok = vp_array_push(&rules, (vp_rule){kind, given.value}) || vp_fail_memory(error);
    }
    if (ok && rules.count) {
        vp_profile *selected = vp_profile_filter(*profile, rules.items, rules.count, error);
        ok = selected != NULL;
        if (ok) {
            vp_profile_free(*profile);
            *profile = selected;
        }
    }
    vp_array_free(&rules);
    return ok;
}

bool vp_wants_heap_view(const vp_arguments *arguments, vp_heap_view *view) {
    for (vp_heap_view each = 0; each < VP_HEAP_VIEWS; each++)
        if (vp_option_value(arguments, vp_heap_view_name(each))) {
            *view = each;
            return true;
        }
    return false;
}

bool vp_check_one_view(const vp_arguments *arguments, vp_error *error) {
    const char *chosen = NULL;
    for (const vp_option *option = vp_view_options; option->name; option++) {
        if (!vp_option_value(arguments, option->name))
            continue;
        if (chosen)
            return vp_fail(error, "--%s and --%s are different views: choose one", chosen,
                           option->name);
        chosen = option->name;
    }
    return true;
}

bool vp_check_has_view(const vp_arguments *arguments, const vp_profile *profile, const char *name,
                       vp_error *error) {
    vp_heap_view view;
    return !vp_wants_heap_view(arguments, &view) || vp_has_heap(profile) ||
           vp_fail(
               error,
               "%s has no heap samples, which --%s needs: record them with 'vmprof record --heap'",
               name, vp_heap_view_name(view));
}

bool vp_apply_heap_view(const vp_arguments *arguments, vp_profile *profile, vp_error *error) {
    vp_heap_view view;
    return !vp_wants_heap_view(arguments, &view) || vp_switch_to_heap(profile, view) ||
           vp_fail_memory(error);
}

vp_profile *vp_load_inputs(const vp_arguments *arguments, char *const *paths, size_t count,
                           vp_error *error) {
    static const char *const default_paths[] = {VP_DEFAULT_PROFILE};
    vp_show_progress();
    vp_profile *profile = count ? vp_load((const char *const *)paths, count, error)
                                : vp_load(default_paths, 1, error);
    const char *name = count > 1 ? "the merged profile" : count ? *paths : VP_DEFAULT_PROFILE;
    if (profile && vp_check_has_view(arguments, profile, name, error) &&
        vp_apply_filter_options(arguments, &profile, error))
        return profile;
    vp_profile_free(profile);
    return NULL;
}

vp_write_options vp_write_options_of(const vp_arguments *arguments) {
    vp_write_options options = {
        .wall = vp_option_value(arguments, "wall") != NULL,
        .omit_source = vp_option_value(arguments, "no-source") != NULL,
        .omit_library_source = vp_option_value(arguments, "no-library-source") != NULL,
        .title = arguments->operand_count ? vp_base_name(*arguments->operands) : VP_DEFAULT_PROFILE,
    };
    options.heap = vp_wants_heap_view(arguments, &options.view);
    return options;
}

bool vp_check_not_an_operand(const vp_arguments *arguments, const char *output, vp_error *error) {
    vp_file_facts file =
        output && vp_descriptor_named(output) < 0 ? vp_path_stat(output) : (vp_file_facts){0};
    for (char *const *word = arguments->operands; file.is_regular && *word; word++) {
        const char *value = strchr(*word, '=');
        if (vp_same_file(file, vp_path_stat(*word)) ||
            (value && vp_same_file(file, vp_path_stat(value + 1))))
            return vp_fail(error,
                           "will not replace %s, which the command names too: name another output",
                           output);
    }
    return true;
}
