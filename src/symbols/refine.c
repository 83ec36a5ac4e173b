#include "symbols/refine.h"

#include <string.h>

#include "base/map.h"
#include "base/text.h"
#include "symbols/lines.h"
#include "symbols/names.h"

typedef struct {
    bool opened;
    vp_lines *lines;
} module_lines;

typedef struct {
    const vp_profile *from;
    vp_profile *to;
    vp_demangler *demangler;
    module_lines *modules;
    vp_map names; /* by the address of the symbol's text */
    vp_buffer name;
    /* What old frame N became starts at frames[firsts[N]], and ends where the next one's starts. */
    VP_ARRAY(vp_id) frames;
    size_t *firsts;
    vp_id *stacks; /* new numbers, by the old */
    bool failed;
} refiner;

static bool is_native(const vp_function *function) {
    return strcmp(function->kind, VP_KIND_NATIVE) == 0;
}

static bool has_work(const vp_profile *profile) {
    for (vp_id frame = 1; frame < profile->frames.count; frame++) {
        const vp_function *function = vp_frame_function(profile, frame);
        if (is_native(function) &&
            (profile->frames.items[frame].address || vp_starts_with(function->name, "_Z") ||
             vp_starts_with(function->name, "_R") || function->name[0] == '?'))
            return true;
    }
    return false;
}

static const char *readable(refiner *self, const char *symbol) {
    const char *name = (const char *)(uintptr_t)vp_map_get(&self->names, (uintptr_t)symbol);
    if (name)
        return name;
    self->name.size = 0;
    name = vp_demangle(self->demangler, symbol, &self->name)
               ? vp_profile_text(self->to, vp_buffer_text(&self->name))
               : symbol;
    self->failed |= !name || !vp_map_put(&self->names, (uintptr_t)symbol, (uintptr_t)name);
    return name ? name : symbol;
}

static void add_frame(refiner *self, vp_function function, vp_frame frame) {
    if (is_native(&function))
        function.name = readable(self, function.name);
    frame.function = vp_profile_add_function(self->to, function);
    vp_id id = frame.function ? vp_profile_add_frame(self->to, frame) : 0;
    bool added = vp_array_push(&self->frames, id);
    self->failed |= !id || !added;
}

static vp_lines *lines_of(refiner *self, vp_id module) {
    module_lines *known = &self->modules[module];
    if (!known->opened)
        *known = (module_lines){true, vp_lines_open(&self->from->modules.items[module], false)};
    return known->lines;
}

static void refine_frame(refiner *self, vp_id id) {
    vp_frame frame = self->from->frames.items[id];
    vp_function function = *vp_frame_function(self->from, id);
    vp_lines *lines = frame.address && function.module && is_native(&function)
                          ? lines_of(self, function.module)
                          : NULL;
    vp_source_frame found[VP_MAX_INLINED];
    size_t count = lines ? vp_lines_find(lines, frame.address, found) : 0;
    /* Without lines the address stays, since another machine may have the debug information. */
    if (lines)
        frame.address = 0;
    if (!count)
        add_frame(self, function, frame);
    for (size_t i = 0; i < count; i++) {
        if (i && !found[i].name[0])
            continue;
        /* A function that had no symbol goes by its module and address. */
        if (i || (found[i].name[0] && strstr(function.name, "+0x")))
            function.name = found[i].name;
        if (i)
            frame.flags |= VP_FRAME_INLINED;
        function.file = found[i].file;
        function.line = found[i].first_line;
        frame.line = found[i].line;
        add_frame(self, function, frame);
    }
}

static void refine_tables(refiner *self) {
    const vp_profile *from = self->from;
    for (vp_id id = 1; id < from->frames.count && !self->failed; id++) {
        refine_frame(self, id);
        self->firsts[id + 1] = self->frames.count;
    }
    for (vp_id id = 1; id < from->stacks.count && !self->failed; id++) {
        vp_stack old = from->stacks.items[id];
        vp_id stack = self->stacks[old.parent];
        for (size_t i = self->firsts[old.frame]; i < self->firsts[old.frame + 1]; i++) {
            stack = vp_profile_add_stack(self->to, (vp_stack){stack, self->frames.items[i]});
            self->failed |= !stack;
        }
        self->stacks[id] = stack;
    }
}

/* Copies all that refining leaves alone, under the same numbers. */
static bool copy_the_rest(const vp_profile *from, vp_profile *to, vp_error *error) {
    vp_profile rest = *from;
    rest.functions.count = rest.frames.count = rest.stacks.count = rest.samples.count = 0;
    rest.heap_changes.count = rest.heap_holders.count = 0;
    return vp_profile_write(&rest, vp_profile_sink(to), error);
}

static void move_samples(vp_profile *from, vp_profile *to, const vp_id *stacks) {
    for (size_t i = 0; i < from->samples.count; i++) {
        vp_sample *sample = &from->samples.items[i];
        sample->stack = stacks[sample->stack];
        sample->cause_stack = stacks[sample->cause_stack];
    }
    vp_array_free(&to->samples);
    to->samples = from->samples;
    from->samples.items = NULL;
}

static bool move_heap(vp_profile *from, vp_profile *to, const vp_id *stacks) {
    for (size_t i = 0; i < from->heap_changes.count; i++)
        from->heap_changes.items[i].stack = stacks[from->heap_changes.items[i].stack];
    to->heap_changes = from->heap_changes;
    from->heap_changes.items = NULL;
    for (size_t i = 0; i < from->heap_holders.count; i++) {
        vp_heap_holder holder = from->heap_holders.items[i];
        holder.stack = stacks[holder.stack];
        holder.path = vp_profile_text(to, holder.path);
        if (!holder.path || !vp_array_push(&to->heap_holders, holder))
            return false;
    }
    return true;
}

vp_profile *vp_profile_refine(vp_profile *profile, vp_error *error) {
    if (!has_work(profile))
        return profile;
    refiner self = {profile, vp_profile_new(), vp_demangler_new(),
                    calloc(profile->modules.count, sizeof *self.modules)};
    self.firsts = calloc(profile->frames.count + 1, sizeof *self.firsts);
    self.stacks = calloc(profile->stacks.count, sizeof *self.stacks);
    self.failed = !self.to || !self.demangler || !self.modules || !self.firsts || !self.stacks ||
                  !copy_the_rest(profile, self.to, error);
    refine_tables(&self);
    if (!self.failed)
        move_samples(profile, self.to, self.stacks);
    self.failed = self.failed || !move_heap(profile, self.to, self.stacks);

    for (size_t i = 0; self.modules && i < profile->modules.count; i++)
        vp_lines_close(self.modules[i].lines);
    vp_demangler_free(self.demangler);
    vp_map_free(&self.names);
    vp_buffer_free(&self.name);
    vp_array_free(&self.frames);
    free(self.modules);
    free(self.firsts);
    free(self.stacks);
    vp_profile_free(profile);
    if (!self.failed)
        return self.to;
    vp_profile_free(self.to);
    vp_fail_memory(error);
    return NULL;
}
