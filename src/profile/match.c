#include "profile/match.h"

#include <string.h>

#include "base/buffer.h"
#include "base/intern.h"

/* No real path has more folders, and each one costs a pass over all functions. */
enum { MOST_FOLDERS = 32 };

typedef struct {
    const vp_profile *const *profiles;
    vp_matching *matching;
    vp_intern keys;
    vp_buffer key;
    VP_ARRAY(bool) ambiguous; /* by key: one profile has it in two files */
} matcher;

static bool is_separator(char letter) {
    return letter == '/' || letter == '\\';
}

/* The file's name, after `folders` of its folders. */
static const char *path_end(const char *path, unsigned folders) {
    const char *start = path + strlen(path);
    for (; start > path; start--)
        if (is_separator(start[-1]) && !folders--)
            break;
    return start;
}

static bool is_native(const vp_function *function) {
    return !strcmp(function->kind, VP_KIND_NATIVE);
}

static vp_id key_of(matcher *self, const vp_profile *profile, const vp_function *function,
                    unsigned folders) {
    self->key.size = 0;
    vp_buffer_add(&self->key, function->kind, strlen(function->kind) + 1);
    vp_buffer_add(&self->key, function->name, strlen(function->name) + 1);
    if (is_native(function) && function->module) {
        const char *library = path_end(profile->modules.items[function->module].path, 0);
        vp_buffer_add(&self->key, library, strcspn(library, ".-"));
    } else {
        for (const char *next = path_end(function->file, folders); *next; next++)
            vp_buffer_add_byte(&self->key, is_separator(*next) ? '/' : (uint8_t)*next);
    }
    vp_id key = self->key.failed ? 0 : vp_intern_add(&self->keys, self->key.bytes, self->key.size);
    while (key && self->ambiguous.count <= key)
        if (!vp_array_push(&self->ambiguous, false))
            return 0;
    return key;
}

/* Gives a longer key to each function that has none, or an ambiguous one. */
static bool refine(matcher *self, size_t index, unsigned folders, bool *again) {
    const vp_profile *profile = self->profiles[index];
    vp_id *keys = self->matching->of[index];
    vp_map first_with = {0};
    bool ok = true;
    for (vp_id id = 1; ok && id < profile->functions.count; id++) {
        const vp_function *function = &profile->functions.items[id];
        if (folders && !self->ambiguous.items[keys[id]])
            continue;
        keys[id] = key_of(self, profile, function, folders);
        vp_id first = (vp_id)vp_map_get(&first_with, keys[id]);
        ok = keys[id] && (first || vp_map_put(&first_with, keys[id], id));
        if (ok && first && !is_native(function) &&
            strcmp(profile->functions.items[first].file, function->file) != 0)
            *again = self->ambiguous.items[keys[id]] = true;
    }
    vp_map_free(&first_with);
    return ok;
}

/* Keys that were abandoned leave gaps in the numbers. */
static bool renumber(matcher *self) {
    vp_matching *matching = self->matching;
    vp_id *numbers = calloc(vp_intern_count(&self->keys) + 1, sizeof *numbers);
    if (!numbers)
        return false;
    for (size_t i = 0; i < matching->profiles; i++)
        for (vp_id id = 1; id < self->profiles[i]->functions.count; id++) {
            vp_id *number = &numbers[matching->of[i][id]];
            if (!*number)
                *number = ++matching->count;
            matching->of[i][id] = *number;
        }
    free(numbers);
    return true;
}

bool vp_match_functions(const vp_profile *const *profiles, size_t count, vp_matching *matching) {
    *matching = (vp_matching){.of = (vp_id **)calloc(count + 1, sizeof(vp_id *))};
    matcher self = {.profiles = profiles, .matching = matching};
    bool ok = matching->of, again = true;
    for (; ok && matching->profiles < count; matching->profiles++) {
        size_t functions = profiles[matching->profiles]->functions.count;
        matching->of[matching->profiles] = calloc(functions, sizeof(vp_id));
        ok = matching->of[matching->profiles];
    }
    for (unsigned folders = 0; ok && again && folders <= MOST_FOLDERS; folders++) {
        again = false;
        for (size_t i = 0; ok && i < count; i++)
            ok = refine(&self, i, folders, &again);
    }
    ok = ok && renumber(&self);
    vp_intern_free(&self.keys);
    vp_buffer_free(&self.key);
    vp_array_free(&self.ambiguous);
    if (!ok)
        vp_matching_free(matching);
    return ok;
}

void vp_matching_free(vp_matching *matching) {
    for (size_t i = 0; i < matching->profiles; i++)
        free(matching->of[i]);
    free((void *)matching->of);
    *matching = (vp_matching){0};
}
