#include "profile/profile.h"

#include <string.h>

#include "base/intern.h"

/* Texts are interned first, so records without padding are equal when their bytes are. */
struct vp_profile_index {
    vp_intern texts, modules, functions, frames, label_sets;
    vp_map stacks;
    VP_ARRAY(uint32_t) depths;
};

vp_profile *vp_profile_new(void) {
    vp_profile *profile = calloc(1, sizeof *profile);
    if (!profile)
        return NULL;
    profile->index = calloc(1, sizeof *profile->index);
    if (profile->index &&
        vp_array_push(&profile->processes, (vp_process){.command = "", .vm = "", .clock = ""}) &&
        vp_array_push(&profile->statuses, (vp_status){0}) &&
        vp_array_push(&profile->threads, (vp_thread){.name = ""}) &&
        vp_array_push(&profile->modules, (vp_module){"", ""}) &&
        vp_array_push(&profile->functions, (vp_function){"", "", ""}) &&
        vp_array_push(&profile->frames, (vp_frame){0}) &&
        vp_array_push(&profile->stacks, (vp_stack){0}) &&
        vp_array_push(&profile->index->depths, 0) &&
        vp_array_push(&profile->label_sets, (vp_label_set){0}))
        return profile;
    vp_profile_free(profile);
    return NULL;
}

void vp_profile_free(vp_profile *profile) {
    if (!profile)
        return;
    vp_profile_index *index = profile->index;
    if (index) {
        vp_intern_free(&index->texts);
        vp_intern_free(&index->modules);
        vp_intern_free(&index->functions);
        vp_intern_free(&index->frames);
        vp_intern_free(&index->label_sets);
        vp_map_free(&index->stacks);
        vp_array_free(&index->depths);
        free(index);
    }
    vp_array_free(&profile->processes);
    vp_array_free(&profile->statuses);
    vp_array_free(&profile->threads);
    vp_array_free(&profile->modules);
    vp_array_free(&profile->functions);
    vp_array_free(&profile->frames);
    vp_array_free(&profile->stacks);
    vp_array_free(&profile->label_sets);
    vp_array_free(&profile->samples);
    free(profile->metric.variances);
    vp_array_free(&profile->memory);
    vp_array_free(&profile->notes);
    vp_array_free(&profile->requests);
    vp_array_free(&profile->heap_changes);
    vp_array_free(&profile->heap_holders);
    free(profile);
}

const char *vp_profile_text(vp_profile *profile, const char *text) {
    return vp_intern_text(&profile->index->texts, text);
}

vp_id vp_profile_add_module(vp_profile *profile, vp_module module) {
    module.path = vp_profile_text(profile, module.path);
    module.build_id = vp_profile_text(profile, module.build_id);
    if (!module.path || !module.build_id)
        return 0;
    if (!vp_array_reserve(&profile->modules, profile->modules.count + 1))
        return 0;
    vp_id id = vp_intern_add(&profile->index->modules, &module, sizeof module);
    if (id == profile->modules.count)
        profile->modules.items[profile->modules.count++] = module;
    return id;
}

vp_id vp_profile_add_function(vp_profile *profile, vp_function function) {
    function.kind = vp_profile_text(profile, function.kind);
    function.name = vp_profile_text(profile, function.name);
    function.file = vp_profile_text(profile, function.file);
    if (!function.kind || !function.name || !function.file)
        return 0;
    uint64_t key[] = {(uintptr_t)function.kind, (uintptr_t)function.name, (uintptr_t)function.file,
                      vp_pair(function.line, function.module), function.source_hash};
    if (!vp_array_reserve(&profile->functions, profile->functions.count + 1))
        return 0;
    vp_id id = vp_intern_add(&profile->index->functions, key, sizeof key);
    if (id == profile->functions.count)
        profile->functions.items[profile->functions.count++] = function;
    return id;
}

vp_id vp_profile_add_frame(vp_profile *profile, vp_frame frame) {
    if (!vp_array_reserve(&profile->frames, profile->frames.count + 1))
        return 0;
    vp_id id = vp_intern_add(&profile->index->frames, &frame, sizeof frame);
    if (id == profile->frames.count)
        profile->frames.items[profile->frames.count++] = frame;
    return id;
}

vp_id vp_profile_add_stack(vp_profile *profile, vp_stack stack) {
    vp_profile_index *index = profile->index;
    size_t id = profile->stacks.count;
    uint64_t key = vp_pair(stack.parent, stack.frame);
    /* Most stacks directly follow their parent, and are found there without the map. */
    bool follows_parent = id == (size_t)stack.parent + 1;
    if (!follows_parent) {
        vp_stack next = profile->stacks.items[stack.parent + 1];
        vp_id known = vp_pair(next.parent, next.frame) == key
                          ? stack.parent + 1
                          : (vp_id)vp_map_get(&index->stacks, key);
        if (known)
            return known;
    }
    uint32_t depth = index->depths.items[stack.parent] + 1;
    if (depth > VP_MAX_DEPTH)
        return stack.parent;
    if (id >= UINT32_MAX || !vp_array_reserve(&profile->stacks, id + 1) ||
        !vp_array_reserve(&index->depths, id + 1) ||
        (!follows_parent && !vp_map_put(&index->stacks, key, id)))
        return 0;
    profile->stacks.items[profile->stacks.count++] = stack;
    index->depths.items[index->depths.count++] = depth;
    return (vp_id)id;
}

static int compare_labels(const void *a, const void *b) {
    const vp_label *first = a, *second = b;
    int order = strcmp(first->key, second->key);
    return order ? order : strcmp(first->value, second->value);
}

vp_id vp_profile_add_label_set(vp_profile *profile, vp_label_set set) {
    vp_label *labels = malloc(set.count * sizeof *labels);
    if (!labels)
        return 0;
    memcpy(labels, set.labels, set.count * sizeof *labels);
    qsort(labels, set.count, sizeof *labels, compare_labels);
    bool ok = vp_array_reserve(&profile->label_sets, profile->label_sets.count + 1);
    uint32_t count = 0;
    for (uint32_t i = 0; ok && i < set.count; i++) {
        vp_label label = {vp_profile_text(profile, labels[i].key),
                          vp_profile_text(profile, labels[i].value)};
        ok = label.key && label.value;
        if (!count || label.key != labels[count - 1].key)
            labels[count++] = label;
    }
    vp_intern *sets = &profile->index->label_sets;
    vp_id id = ok ? vp_intern_add(sets, labels, count * sizeof *labels) : 0;
    if (id == profile->label_sets.count)
        profile->label_sets.items[profile->label_sets.count++] =
            (vp_label_set){(const void *)vp_intern_get(sets, id)->bytes, count};
    free(labels);
    return id;
}

vp_id vp_profile_with_label(vp_profile *profile, vp_id labels, vp_label label) {
    vp_label_set set = profile->label_sets.items[labels];
    vp_label *others = calloc(set.count + 1, sizeof *others);
    if (!others)
        return 0;
    uint32_t count = 0;
    for (uint32_t i = 0; i < set.count; i++)
        if (strcmp(set.labels[i].key, label.key) != 0)
            others[count++] = set.labels[i];
    others[count++] = label;
    vp_id id = vp_profile_add_label_set(profile, (vp_label_set){others, count});
    free(others);
    return id;
}

const char *vp_label_value(const vp_profile *profile, vp_id labels, const char *key) {
    vp_label_set set = profile->label_sets.items[labels];
    for (uint32_t i = 0; i < set.count; i++)
        if (!strcmp(set.labels[i].key, key))
            return set.labels[i].value;
    return NULL;
}

bool vp_has_note(const vp_profile *profile, const char *key) {
    for (size_t i = 0; i < profile->notes.count; i++)
        if (!strcmp(profile->notes.items[i].key, key))
            return true;
    return false;
}

uint32_t vp_stack_depth(const vp_profile *profile, vp_id stack) {
    return profile->index->depths.items[stack];
}

uint32_t vp_stack_frames(const vp_profile *profile, vp_id stack, vp_id *frames) {
    uint32_t depth = vp_stack_depth(profile, stack);
    for (uint32_t i = depth; i--; stack = profile->stacks.items[stack].parent)
        frames[i] = profile->stacks.items[stack].frame;
    return depth;
}

const char *vp_state_name(vp_state state) {
    static const char *const names[VP_STATES] = {"running", "runnable", "gil",    "lock",
                                                 "blocked", "awaiting", "stopped"};
    return names[state];
}

bool vp_is_vm_function(const vp_function *function) {
    return *function->kind && strcmp(function->kind, VP_KIND_NATIVE) != 0 &&
           strcmp(function->kind, VP_KIND_JIT) != 0 && strcmp(function->kind, VP_KIND_MARKER) != 0;
}
