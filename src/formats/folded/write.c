#include "formats/folded/folded.h"

#include <inttypes.h>
#include <string.h>

#include "base/intern.h"
#include "base/progress.h"
#include "base/text.h"

/* Frames that differ only in their address read the same, and must make one line. */
typedef struct {
    uint32_t parent, name;
    uint64_t weight_ns;
} path;
#include "profile/aggregate.h"

typedef struct {
    vp_intern names;
    VP_ARRAY(path) paths; /* item 0 is the empty stack */
} folding;

static uint32_t name_frame(const vp_profile *profile, vp_id id, vp_intern *names, vp_buffer *text) {
    const vp_function *function = vp_frame_function(profile, id);
    uint32_t line = profile->frames.items[id].line;
    text->size = 0;
    vp_add_printable(text, *function->name ? function->name : "[unknown]");
    bool vm = vp_is_vm_function(function);
    const char *place = vm ? function->file : profile->modules.items[function->module].path;
    if (*place) {
        vp_buffer_add_text(text, " (");
        vp_add_printable(text, vm ? place : vp_base_name(place));
        if (vm)
            vp_buffer_printf(text, ":%" PRIu32, line ? line : function->line);
        vp_buffer_add_byte(text, ')');
    }
    for (size_t i = 0; i < text->size; i++)
        if (text->bytes[i] == ';')
            text->bytes[i] = ':';
    return text->failed ? 0 : vp_intern_add(names, text->bytes, text->size);
}

static bool fold(const vp_profile *profile, bool wall, folding *self) {
    uint64_t *weights = vp_stack_weights(profile, wall);
    uint32_t *name_of = calloc(profile->frames.count, sizeof *name_of);
    uint32_t *path_of = calloc(profile->stacks.count, sizeof *path_of);
    vp_buffer text = {0};
    vp_map known = {0};
    bool ok = weights && name_of && path_of && vp_array_push(&self->paths, (path){0, 0, *weights});
    for (vp_id i = 1; ok && i < profile->frames.count; i++)
        ok = (name_of[i] = name_frame(profile, i, &self->names, &text)) != 0;
    for (size_t i = 1; ok && i < profile->stacks.count; i++) {
        vp_stack stack = profile->stacks.items[i];
        path step = {path_of[stack.parent], name_of[stack.frame]};
        uint64_t key = vp_pair(step.parent, step.name);
        path_of[i] = (uint32_t)vp_map_get(&known, key);
        if (!path_of[i]) {
            path_of[i] = (uint32_t)self->paths.count;
            ok = vp_map_put(&known, key, path_of[i]) && vp_array_push(&self->paths, step);
        }
        if (ok)
            self->paths.items[path_of[i]].weight_ns += weights[i];
    }
    vp_map_free(&known);
    vp_buffer_free(&text);
    free(path_of);
    free(name_of);
    free(weights);
    return ok;
}

/* Links go from the leaf to the root, so the line is filled from the right. */
static void add_path(const folding *self, uint32_t leaf, vp_buffer *text) {
    const path *paths = self->paths.items;
    size_t size = 0;
    for (uint32_t at = leaf; at; at = paths[at].parent)
        size += vp_intern_get(&self->names, paths[at].name)->size + 1;
    uint8_t *line = vp_buffer_room(text, size);
    if (!line)
        return;
    text->size += size;
    for (uint32_t at = leaf; at; at = paths[at].parent) {
        const vp_interned *name = vp_intern_get(&self->names, paths[at].name);
        line[--size] = at == leaf ? ' ' : ';';
        size -= name->size;
        memcpy(line + size, name->bytes, name->size);
    }
    if (!leaf)
        vp_buffer_add_text(text, "[no stack] ");
}

bool vp_folded_write(const vp_profile *profile, const vp_write_options *options, vp_output *output,
                     vp_error *error) {
    folding self = {0};
    vp_buffer text = {0};
    bool ok = fold(profile, options->wall, &self) || vp_fail_memory(error);
    uint64_t unit = profile->metric.is_bytes ? 1 : VP_MICROSECOND, carried_ns = unit / 2;
    for (uint32_t i = 0; ok && i < self.paths.count; i++) {
        if (i % 4096 == 0)
            vp_progress(i, self.paths.count);
        carried_ns += self.paths.items[i].weight_ns;
        if (carried_ns < unit)
            continue;
        add_path(&self, i, &text);
        vp_buffer_printf(&text, "%" PRIu64 "\n", carried_ns / unit);
        carried_ns %= unit;
        ok = vp_drain(&text, false, output, error);
    }
    if (profile->metric.is_bytes)
        vp_buffer_add_text(&text, VP_FOLDED_BYTES_LINE "\n");
    ok = ok && vp_drain(&text, true, output, error);
    vp_buffer_free(&text);
    vp_array_free(&self.paths);
    vp_intern_free(&self.names);
    return ok;
}
