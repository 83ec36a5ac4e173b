#include "symbols/refine.h"

#include <string.h>

#include "base/map.h"
#include "base/progress.h"
#include "base/text.h"
#include "symbols/debuginfod.h"
#include "symbols/lines.h"
#include "symbols/names.h"
#include "symbols/pools.h"
#include "symbols/source_names.h"

typedef struct {
    bool opened;
    vp_lines *lines;
    vp_fetched_file *fetched;
} module_lines;

typedef struct {
    vp_id id;
    vp_wrapping wrapping;
} new_frame;

/* What an old stack became. A wrapper at its end gives way to what it calls, on `below`. */
typedef struct {
    vp_id below;
    vp_wrapping wrapping;
} stack_end;

typedef struct {
    const vp_profile *from;
    vp_profile *to;
    vp_demangler *demangler;
    module_lines *modules;
    vp_map names;      /* by the address of the symbol's text */
    vp_map late_names; /* a frame, by the module and address of generated code */
    vp_buffer name;
    /* What old frame N became starts at frames[firsts[N]], and ends where the next one's starts. */
    VP_ARRAY(new_frame) frames;
    size_t *firsts;
    size_t fetches;
    vp_id *stacks; /* new numbers, by the old */
    stack_end *ends;
    bool failed;
} refiner;

static bool is_native(const vp_function *function) {
    return strcmp(function->kind, VP_KIND_NATIVE) == 0;
}

static bool is_generated(const vp_function *function) {
    return strcmp(function->kind, VP_KIND_JIT) == 0;
}

static bool has_work(const vp_profile *profile) {
    if (vp_debuginfod_is_wanted())
        return true;
    for (vp_id frame = 1; frame < profile->frames.count; frame++) {
        const vp_function *function = vp_frame_function(profile, frame);
        const char *name = function->name;
        if (is_generated(function) ||
            (is_native(function) &&
             (profile->frames.items[frame].address || name[0] == '_' || name[0] == '?' ||
              vp_starts_with(name, "CPy") || vp_ends_with(name, "_impl") || strstr(name, "::"))))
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

static vp_wrapping give_source_name(refiner *self, vp_function *function) {
    self->name.size = 0;
    vp_wrapping wrapping =
        is_generated(function) ? vp_add_generated_name(&self->name, function->name) : 0;
    if (!self->name.size && (is_native(function) || is_generated(function))) {
        function->name = readable(self, function->name);
        self->name.size = 0;
        const char *path = function->module ? self->from->modules.items[function->module].path : "";
        wrapping = vp_add_source_name(&self->name, function->name, path);
    }
    if (self->name.size)
        function->name = vp_buffer_text(&self->name);
    return wrapping;
}

static void add_frame(refiner *self, vp_function function, vp_frame frame) {
    vp_wrapping wrapping = give_source_name(self, &function);
    frame.function = vp_profile_add_function(self->to, function);
    vp_id id = frame.function ? vp_profile_add_frame(self->to, frame) : 0;
    bool added = vp_array_push(&self->frames, (new_frame){id, wrapping});
    self->failed |= !id || !added;
}

/* 0 unless the frame is one of generated code that goes by its address. */
static uint64_t generated_address(const vp_profile *profile, vp_id frame) {
    const vp_function *function = vp_frame_function(profile, frame);
    return is_generated(function) && function->module
               ? vp_pair(function->module, profile->frames.items[frame].address)
               : 0;
}

static void find_late_names(refiner *self) {
    for (vp_id id = 1; id < self->from->frames.count; id++)
        if (generated_address(self->from, id) &&
            strcmp(vp_frame_function(self->from, id)->name, VP_GENERATED_CODE) != 0)
            self->failed |= !vp_map_put(&self->late_names, generated_address(self->from, id), id);
}

static const module_lines *open_module(refiner *self, vp_id id) {
    module_lines *known = &self->modules[id];
    const vp_module *module = &self->from->modules.items[id];
    if (known->opened)
        return known;
    *known = (module_lines){true, vp_lines_open(module, false)};
    if (!known->lines && vp_debuginfod_is_wanted()) {
        vp_progress_part("Fetching debug information", self->fetches++, self->from->modules.count);
        known->fetched = vp_debuginfod_fetch(module->build_id);
    }
    if (known->fetched)
        known->lines = vp_lines_open(
            &(vp_module){vp_fetched_file_path(known->fetched), module->build_id}, false);
    return known;
}

/* A function that had no symbol goes by its module and address. This gives that, or 0. */
static uint32_t start_of_nameless(const vp_function *function) {
    const char *offset = is_native(function) ? strstr(function->name, "+0x") : NULL;
    return offset ? (uint32_t)strtoul(offset + 1, NULL, 16) : 0;
}

static void refine_frame(refiner *self, vp_id id) {
    uint64_t address = generated_address(self->from, id);
    vp_id named = (vp_id)vp_map_get(&self->late_names, address);
    vp_frame frame = self->from->frames.items[named ? named : id];
    vp_function function = self->from->functions.items[frame.function];
    if (address)
        function.module = frame.address = 0;
    uint32_t start = vp_debuginfod_is_wanted() ? start_of_nameless(&function) : 0;
    const module_lines *module = (frame.address || start) && function.module && is_native(&function)
                                     ? open_module(self, function.module)
                                     : &(module_lines){0};
    const char *symbol =
        start && module->fetched
            ? vp_fetched_file_symbol(module->fetched, frame.address ? frame.address : start)
            : NULL;
    /* Names are remembered by their address, so this one needs its own. */
    symbol = symbol ? vp_profile_text(self->to, symbol) : NULL;
    function.name = symbol ? symbol : function.name;
    vp_lines *lines = frame.address ? module->lines : NULL;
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
        if (i || (found[i].name[0] && start_of_nameless(&function)))
            function.name = found[i].name;
        if (i)
            frame.flags |= VP_FRAME_INLINED;
        function.file = found[i].file;
        function.line = found[i].first_line;
        frame.line = found[i].line;
        add_frame(self, function, frame);
    }
}

static vp_id add_call(refiner *self, vp_id stack, stack_end *end, new_frame callee) {
    vp_profile *to = self->to;
    const vp_function *inner = vp_frame_function(to, callee.id);
    const vp_function *outer = stack ? vp_frame_function(to, to->stacks.items[stack].frame) : NULL;
    bool are_neighbours =
        outer && outer->module == inner->module && !strcmp(outer->kind, inner->kind);
    if (are_neighbours && is_native(inner) && !inner->file[0] &&
        vp_is_body_of(inner->name, outer->name))
        return stack;
    bool folds =
        end->wrapping == VP_WRAPS_ANYTHING || (are_neighbours && end->wrapping > callee.wrapping &&
                                               vp_is_same_source_name(outer->name, inner->name));
    *end = (stack_end){folds ? end->below : stack, callee.wrapping};
    stack = vp_profile_add_stack(to, (vp_stack){end->below, callee.id});
    self->failed |= !stack;
    return stack;
}

static void refine_tables(refiner *self) {
    const vp_profile *from = self->from;
    find_late_names(self);
    for (vp_id id = 1; id < from->frames.count && !self->failed; id++) {
        refine_frame(self, id);
        self->firsts[id + 1] = self->frames.count;
    }
    for (vp_id id = 1; id < from->stacks.count && !self->failed; id++) {
        vp_stack old = from->stacks.items[id];
        vp_id stack = self->stacks[old.parent];
        self->ends[id] = self->ends[old.parent];
        for (size_t i = self->firsts[old.frame]; i < self->firsts[old.frame + 1]; i++)
            stack = add_call(self, stack, &self->ends[id], self->frames.items[i]);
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

static vp_profile *rename_frames(vp_profile *profile, vp_error *error) {
    refiner self = {profile, vp_profile_new(), vp_demangler_new(),
                    calloc(profile->modules.count, sizeof *self.modules)};
    self.firsts = calloc(profile->frames.count + 1, sizeof *self.firsts);
    self.stacks = calloc(profile->stacks.count, sizeof *self.stacks);
    self.ends = calloc(profile->stacks.count, sizeof *self.ends);
    self.failed = !self.to || !self.ends || !self.demangler || !self.modules || !self.firsts ||
                  !self.stacks || !copy_the_rest(profile, self.to, error);
    refine_tables(&self);
    if (!self.failed)
        move_samples(profile, self.to, self.stacks);
    self.failed = self.failed || !move_heap(profile, self.to, self.stacks);

    for (size_t i = 0; self.modules && i < profile->modules.count; i++) {
        vp_lines_close(self.modules[i].lines);
        vp_fetched_file_close(self.modules[i].fetched);
    }
    vp_demangler_free(self.demangler);
    vp_map_free(&self.names);
    vp_buffer_free(&self.name);
    vp_array_free(&self.frames);
    free(self.modules);
    free(self.firsts);
    free(self.stacks);
    free(self.ends);
    vp_map_free(&self.late_names);
    vp_profile_free(profile);
    if (!self.failed)
        return self.to;
    vp_profile_free(self.to);
    return NULL;
}

/* The body of a parallel loop is part of the nearest generated function that led to it. */
static bool name_parallel_loops(vp_profile *profile) {
    bool has_any = false;
    for (vp_id id = 1; id < profile->functions.count; id++)
        has_any |= !strcmp(profile->functions.items[id].name, VP_PARALLEL_LOOP);
    size_t count = has_any ? profile->stacks.count : 0;
    struct {
        vp_id stack, owner;
    } *made = calloc(count + 1, sizeof *made);
    bool ok = made;
    for (vp_id id = 1; ok && id < count; id++) {
        vp_stack old = profile->stacks.items[id];
        const vp_function *function = vp_frame_function(profile, old.frame);
        vp_id owner = made[old.parent].owner;
        bool is_loop = owner && !strcmp(function->name, VP_PARALLEL_LOOP);
        made[id].owner = is_generated(function) && function->name[0] != '[' ? old.frame : owner;
        made[id].stack = vp_profile_add_stack(
            profile, (vp_stack){made[old.parent].stack, is_loop ? owner : old.frame});
        ok = made[id].stack;
    }
    for (size_t i = 0; ok && count && i < profile->samples.count; i++)
        profile->samples.items[i].stack = made[profile->samples.items[i].stack].stack;
    free(made);
    return ok;
}

/* A kernel that tells its lines is Python code like any other, and those lines get its time. */
static void adopt_python_kernels(vp_profile *profile) {
    for (vp_id id = 1; id < profile->frames.count; id++) {
        vp_frame frame = profile->frames.items[id];
        vp_function *function = &profile->functions.items[frame.function];
        if (frame.line && is_generated(function) && vp_ends_with(function->file, ".py"))
            function->kind = VP_KIND_PYTHON;
    }
}

vp_profile *vp_profile_refine(vp_profile *profile, vp_error *error) {
    if (has_work(profile))
        profile = rename_frames(profile, error);
    if (profile && vp_profile_join_pools(profile) && name_parallel_loops(profile)) {
        adopt_python_kernels(profile);
        return profile;
    }
    vp_profile_free(profile);
    vp_fail_memory(error);
    return NULL;
}
