#include "profile/filter.h"

#include <inttypes.h>
#include <string.h>

#include "base/buffer.h"
#include "base/map.h"
#include "base/progress.h"
#include "profile/selection.h"

/* Records are copied when a selected sample first needs them. */
typedef struct {
    const vp_profile *from;
    vp_profile *to;
    const vp_rule *rules;
    size_t rule_count;
    vp_selection selection;
    vp_id *processes, *threads, *frames, *label_sets; /* new numbers, by the old */
    vp_map roots;                                     /* by thread and labels; plus one */
    vp_map stacks;                                    /* by new root and old stack; plus one */
    VP_ARRAY(vp_id) pending;
    vp_buffer name;
    bool failed;
} copier;

static vp_id checked(copier *self, vp_id id) {
    self->failed |= !id;
    return id;
}

static const char *copy_text(copier *self, const char *text) {
    text = vp_profile_text(self->to, text);
    self->failed |= !text;
    return text ? text : "";
}

static void copy_processes(copier *self) {
    for (size_t i = 1; i < self->from->processes.count; i++) {
        if (!self->selection.processes[i])
            continue;
        vp_process process = self->from->processes.items[i];
        vp_status status = self->from->statuses.items[i];
        process.command = copy_text(self, process.command);
        process.vm = copy_text(self, process.vm);
        process.clock = copy_text(self, process.clock);
        process.start_ns = VP_MAX(process.start_ns, self->selection.from_ns);
        status.time_ns = VP_MIN(status.time_ns, self->selection.to_ns);
        status.process = self->processes[i] = (vp_id)self->to->processes.count;
        self->failed |= !vp_array_push(&self->to->processes, process) ||
                        !vp_array_push(&self->to->statuses, status);
    }
}

static vp_id copy_thread(copier *self, vp_id id) {
    vp_thread thread = self->from->threads.items[id];
    if (!self->threads[id] && self->processes[thread.process]) {
        thread.process = self->processes[thread.process];
        thread.name = copy_text(self, thread.name);
        self->threads[id] = (vp_id)self->to->threads.count;
        self->failed |= !vp_array_push(&self->to->threads, thread);
    }
    return self->threads[id];
}

static vp_id copy_labels(copier *self, vp_id id) {
    if (id && !self->label_sets[id])
        self->label_sets[id] =
            checked(self, vp_profile_add_label_set(self->to, self->from->label_sets.items[id]));
    return self->label_sets[id];
}

static vp_id add_frame(copier *self, vp_function function, vp_frame frame) {
    frame.function = checked(self, vp_profile_add_function(self->to, function));
    return checked(self, vp_profile_add_frame(self->to, frame));
}

static vp_id copy_frame(copier *self, vp_id id) {
    if (!self->frames[id]) {
        vp_function function = *vp_frame_function(self->from, id);
        if (function.module)
            function.module = checked(
                self, vp_profile_add_module(self->to, self->from->modules.items[function.module]));
        self->frames[id] = add_frame(self, function, self->from->frames.items[id]);
    }
    return self->frames[id];
}

static vp_id copy_stack(copier *self, vp_id root, vp_id id) {
    uint64_t known = 0;
    self->pending.count = 0;
    for (; id && !(known = vp_map_get(&self->stacks, vp_pair(root, id)));
         id = self->from->stacks.items[id].parent)
        self->failed |= !vp_array_push(&self->pending, id);
    vp_id copy = known ? (vp_id)(known - 1) : root;
    while (self->pending.count) {
        id = self->pending.items[--self->pending.count];
        vp_id frame = self->from->stacks.items[id].frame;
        if (!self->selection.hidden_functions[self->from->frames.items[frame].function])
            copy = checked(
                self, vp_profile_add_stack(self->to, (vp_stack){copy, copy_frame(self, frame)}));
        self->failed |= !vp_map_put(&self->stacks, vp_pair(root, id), (uint64_t)copy + 1);
    }
    return copy;
}

static const char *name_group(copier *self, const char *by, const vp_sample *sample) {
    const vp_thread *thread = &self->from->threads.items[sample->thread];
    const vp_process *process = &self->from->processes.items[thread->process];
    vp_label_set set = self->from->label_sets.items[sample->labels];
    vp_buffer *name = &self->name;
    name->size = 0;
    if (!strcmp(by, "thread"))
        vp_buffer_printf(name, "[thread %" PRIu64 "%s%s]", thread->tid, *thread->name ? " " : "",
                         thread->name);
    else if (!strcmp(by, "process"))
        vp_buffer_printf(name, "[process %" PRIu32 "%s%s]", process->pid,
                         *process->command ? " " : "", process->command);
    for (uint32_t i = 0; i < set.count && !name->size; i++)
        if (!strcmp(set.labels[i].key, by) || !strcmp(by, "label"))
            vp_buffer_printf(name, "[%s=%s]", set.labels[i].key, set.labels[i].value);
    if (!name->size)
        vp_buffer_printf(name, "[no %s]", by);
    self->failed |= name->failed;
    return vp_buffer_text(name);
}

static vp_id root_of(copier *self, const vp_sample *sample) {
    uint64_t key = vp_pair(sample->thread, sample->labels), known = vp_map_get(&self->roots, key);
    if (known)
        return (vp_id)(known - 1);
    vp_id root = 0;
    for (const vp_rule *rule = self->rules; rule < self->rules + self->rule_count; rule++) {
        if (rule->kind != VP_RULE_GROUP)
            continue;
        vp_function marker = {VP_KIND_MARKER, name_group(self, rule->value, sample), VP_GROUP_FILE};
        vp_stack stack = {root, add_frame(self, marker, (vp_frame){0})};
        root = checked(self, vp_profile_add_stack(self->to, stack));
    }
    self->failed |= !vp_map_put(&self->roots, key, (uint64_t)root + 1);
    return root;
}

/* A long wait keeps the part of it that lies in the range. */
static bool clip(const vp_selection *selection, vp_sample *sample) {
    uint64_t duration_ns = vp_sample_duration_ns(sample);
    if (!duration_ns && sample->state == VP_STATE_AWAITING)
        return sample->time_ns > selection->from_ns && sample->time_ns <= selection->to_ns;
    uint64_t abreast = VP_MAX(sample->tasks, 1U);
    uint64_t start = sample->time_ns - VP_MIN(sample->time_ns, duration_ns);
    if (start >= selection->from_ns && sample->time_ns <= selection->to_ns)
        return true;
    start = VP_MAX(start, selection->from_ns);
    sample->time_ns = VP_MIN(sample->time_ns, selection->to_ns);
    sample->weight_ns = (sample->time_ns - start) * abreast;
    return sample->time_ns > start;
}

static void copy_samples(copier *self) {
    const vp_selection *selection = &self->selection;
    for (size_t i = 0; i < self->from->samples.count && !self->failed; i++) {
        if (i % 65536 == 0)
            vp_progress(i, self->from->samples.count);
        vp_sample sample = self->from->samples.items[i];
        if (!selection->threads[sample.thread] || !selection->label_sets[sample.labels] ||
            !selection->stacks[sample.stack] || !clip(selection, &sample) ||
            !copy_thread(self, sample.thread))
            continue;
        sample.stack = copy_stack(self, root_of(self, &sample), sample.stack);
        sample.thread = self->threads[sample.thread];
        sample.labels = copy_labels(self, sample.labels);
        sample.cause_thread = copy_thread(self, sample.cause_thread);
        sample.cause_stack = copy_stack(self, 0, sample.cause_stack);
        self->failed |= !vp_array_push(&self->to->samples, sample);
    }
}

/* Turns the three numbers into the copy's. False if they are not selected. */
static bool copy_site(copier *self, vp_id *thread, vp_id *stack, vp_id *labels) {
    const vp_selection *selection = &self->selection;
    if (!selection->threads[*thread] || !selection->label_sets[*labels] ||
        !selection->stacks[*stack] || !copy_thread(self, *thread))
        return false;
    vp_id root = root_of(self, &(vp_sample){.thread = *thread, .labels = *labels});
    *stack = copy_stack(self, root, *stack);
    *thread = self->threads[*thread];
    *labels = copy_labels(self, *labels);
    return true;
}

static uint64_t end_of_process(const vp_profile *profile, vp_id thread) {
    return profile->statuses.items[profile->threads.items[thread].process].time_ns;
}

/* What a process held when the range begins is still held, but was not allocated in it. */
static void copy_heap(copier *self) {
    const vp_profile *from = self->from;
    uint64_t from_ns = self->selection.from_ns, to_ns = self->selection.to_ns;
    for (size_t i = 0; i < from->heap_changes.count && !self->failed; i++) {
        vp_heap_change change = from->heap_changes.items[i];
        uint64_t end_ns = end_of_process(from, change.thread);
        if (change.time_ns > to_ns || (end_ns && end_ns < from_ns))
            continue;
        if (change.time_ns < from_ns) {
            change.time_ns = from_ns;
            memset(&change.allocated, 0, sizeof change.allocated);
        }
        if (copy_site(self, &change.thread, &change.stack, &change.labels))
            self->failed |= !vp_array_push(&self->to->heap_changes, change);
    }
    for (size_t i = 0; i < from->heap_holders.count && !self->failed; i++) {
        vp_heap_holder holder = from->heap_holders.items[i];
        uint64_t end_ns = end_of_process(from, holder.thread);
        if (end_ns < from_ns || end_ns > to_ns ||
            !copy_site(self, &holder.thread, &holder.stack, &holder.labels))
            continue;
        holder.path = copy_text(self, holder.path);
        self->failed |= !vp_array_push(&self->to->heap_holders, holder);
    }
}

/* A request counts in the range in which it ended. */
static void copy_requests(copier *self) {
    const vp_selection *selection = &self->selection;
    for (size_t i = 0; i < self->from->requests.count && !self->failed; i++) {
        vp_request request = self->from->requests.items[i];
        request.process = self->processes[request.process];
        if (!request.process || !selection->label_sets[request.labels] ||
            request.time_ns <= selection->from_ns || request.time_ns > selection->to_ns)
            continue;
        request.labels = copy_labels(self, request.labels);
        self->failed |= !vp_array_push(&self->to->requests, request);
    }
}

/* The heap at that moment has nothing of the processes that had ended before it. */
static void note_cut(copier *self) {
    uint64_t start_ns, end_ns;
    vp_profile_span(self->from, &start_ns, &end_ns);
    if (self->selection.to_ns >= end_ns)
        return;
    self->name.size = 0;
    vp_buffer_printf(&self->name, "%" PRIu64, self->selection.to_ns);
    vp_note note = {0, VP_NOTE_CUT_AT, copy_text(self, vp_buffer_text(&self->name))};
    self->failed |= !vp_array_push(&self->to->notes, note);
}

static void copy_the_rest(copier *self) {
    for (size_t i = 0; i < self->from->memory.count; i++) {
        vp_memory_use use = self->from->memory.items[i];
        use.process = self->processes[use.process];
        if (use.process && use.time_ns >= self->selection.from_ns &&
            use.time_ns <= self->selection.to_ns)
            self->failed |= !vp_array_push(&self->to->memory, use);
    }
    for (size_t i = 0; i < self->from->notes.count; i++) {
        vp_note note = self->from->notes.items[i];
        if (note.process && !self->processes[note.process])
            continue;
        note = (vp_note){self->processes[note.process], copy_text(self, note.key),
                         copy_text(self, note.value)};
        self->failed |= !vp_array_push(&self->to->notes, note);
    }
    if (self->selection.drops_stacks && self->from->heap_changes.count)
        self->failed |= !vp_array_push(&self->to->notes, (vp_note){0, VP_NOTE_SOME_STACKS, ""});
    if (self->selection.drops_samples)
        self->failed |= !vp_array_push(&self->to->notes, (vp_note){0, VP_NOTE_FILTERED, ""});
}

vp_profile *vp_profile_filter(const vp_profile *profile, const vp_rule *rules, size_t count,
                              vp_error *error) {
    copier self = {profile, vp_profile_new(), rules, count};
    self.processes = calloc(profile->processes.count, sizeof(vp_id));
    self.threads = calloc(profile->threads.count, sizeof(vp_id));
    self.frames = calloc(profile->frames.count, sizeof(vp_id));
    self.label_sets = calloc(profile->label_sets.count, sizeof(vp_id));
    self.failed = !self.to || !self.processes || !self.threads || !self.frames || !self.label_sets;
    vp_progress_part("Filtering", 0, 1);
    bool ok = vp_select(profile, rules, count, &self.selection, error);
    if (ok && !self.failed) {
        copy_processes(&self);
        copy_samples(&self);
        copy_heap(&self);
        copy_requests(&self);
        if (profile->heap_changes.count)
            note_cut(&self);
        copy_the_rest(&self);
    }
    ok = ok && (!self.failed || vp_fail_memory(error));
    vp_selection_free(&self.selection);
    free(self.processes);
    free(self.threads);
    free(self.frames);
    free(self.label_sets);
    vp_map_free(&self.roots);
    vp_map_free(&self.stacks);
    vp_array_free(&self.pending);
    vp_buffer_free(&self.name);
    if (ok)
        return self.to;
    vp_profile_free(self.to);
    return NULL;
}
