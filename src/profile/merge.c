/* The sink that adds one input to a profile, and turns the input's numbers into the profile's. */
#include "profile/profile.h"

#include "base/map.h"

/* The profile's numbers for the input's records of one kind. The first input mostly keeps its own,
 * so `changed` holds only those from the first that differs. */
typedef struct {
    size_t kept;
    VP_ARRAY(vp_id) changed;
} numbering;

typedef struct {
    vp_sink sink;
    vp_profile *profile;
    numbering processes, threads, modules, functions, frames, stacks, label_sets;
    VP_ARRAY(vp_exit) exits;
} merger;

enum { MAY_BE_NONE, MUST_EXIST };

static bool have_memory(merger *self, bool had) {
    if (!had && !self->sink.failed) {
        self->sink.failed = true;
        vp_fail_memory(&self->sink.error);
    }
    return !self->sink.failed;
}

static bool require(merger *self, bool holds, const char *otherwise) {
    if (!holds && !self->sink.failed) {
        self->sink.failed = true;
        vp_fail(&self->sink.error, "the profile is malformed: %s", otherwise);
    }
    return !self->sink.failed;
}

static size_t count_of(const numbering *known) {
    return known->kept + known->changed.count;
}

static vp_id number_for(const numbering *known, vp_id id) {
    return id <= known->kept ? id : known->changed.items[id - known->kept - 1];
}

static inline bool translate(merger *self, const numbering *known, vp_id *id, int need) {
    if (!require(self, *id <= count_of(known) && (*id || need == MAY_BE_NONE),
                 "a record refers to one that was never defined"))
        return false;
    *id = number_for(known, *id);
    return true;
}

static bool keep_text(merger *self, const char **text) {
    return have_memory(self, (*text = vp_profile_text(self->profile, *text)) != NULL);
}

static void define(merger *self, numbering *known, size_t id) {
    if (id == known->kept + 1 && !known->changed.count)
        known->kept++;
    else
        have_memory(self, id && vp_array_push(&known->changed, (vp_id)id));
}

static void add_process(vp_sink *sink, const vp_process *given) {
    merger *self = (merger *)sink;
    vp_profile *profile = self->profile;
    vp_process process = *given;
    size_t id = profile->processes.count;
    if (keep_text(self, &process.command) && keep_text(self, &process.vm) &&
        keep_text(self, &process.clock) &&
        have_memory(self, vp_array_reserve(&profile->statuses, id + 1) &&
                              vp_array_push(&profile->processes, process) &&
                              vp_array_push(&profile->statuses, (vp_status){(vp_id)id})))
        define(self, &self->processes, id);
}

static void add_thread(vp_sink *sink, const vp_thread *given) {
    merger *self = (merger *)sink;
    vp_thread thread = *given;
    if (translate(self, &self->processes, &thread.process, MUST_EXIST) &&
        keep_text(self, &thread.name) &&
        have_memory(self, vp_array_push(&self->profile->threads, thread)))
        define(self, &self->threads, self->profile->threads.count - 1);
}

static void add_module(vp_sink *sink, const vp_module *module) {
    merger *self = (merger *)sink;
    if (!sink->failed)
        define(self, &self->modules, vp_profile_add_module(self->profile, *module));
}

static void add_function(vp_sink *sink, const vp_function *given) {
    merger *self = (merger *)sink;
    vp_function function = *given;
    if (translate(self, &self->modules, &function.module, MAY_BE_NONE))
        define(self, &self->functions, vp_profile_add_function(self->profile, function));
}

static void add_frame(vp_sink *sink, const vp_frame *given) {
    merger *self = (merger *)sink;
    vp_frame frame = *given;
    if (translate(self, &self->functions, &frame.function, MUST_EXIST))
        define(self, &self->frames, vp_profile_add_frame(self->profile, frame));
}

static void add_stack(vp_sink *sink, const vp_stack *given) {
    merger *self = (merger *)sink;
    vp_stack stack = *given;
    if (translate(self, &self->stacks, &stack.parent, MAY_BE_NONE) &&
        translate(self, &self->frames, &stack.frame, MUST_EXIST) &&
        require(self, vp_stack_depth(self->profile, stack.parent) < VP_MAX_DEPTH,
                "a stack is deeper than the limit of 65536 frames"))
        define(self, &self->stacks, vp_profile_add_stack(self->profile, stack));
}

static void add_label_set(vp_sink *sink, const vp_label_set *set) {
    merger *self = (merger *)sink;
    if (sink->failed)
        return;
    if (set->count)
        define(self, &self->label_sets, vp_profile_add_label_set(self->profile, *set));
    else
        have_memory(self, vp_array_push(&self->label_sets.changed, 0));
}

static void add_sample(vp_sink *sink, const vp_sample *given) {
    merger *self = (merger *)sink;
    vp_sample sample = *given;
    if (require(self, (unsigned)sample.state < VP_STATES, "a sample has an unknown state") &&
        translate(self, &self->threads, &sample.thread, MUST_EXIST) &&
        translate(self, &self->stacks, &sample.stack, MAY_BE_NONE) &&
        translate(self, &self->label_sets, &sample.labels, MAY_BE_NONE) &&
        translate(self, &self->threads, &sample.cause_thread, MAY_BE_NONE) &&
        translate(self, &self->stacks, &sample.cause_stack, MAY_BE_NONE))
        have_memory(self, vp_array_push(&self->profile->samples, sample));
}

static void rename_thread(vp_sink *sink, vp_id thread, const char *name) {
    merger *self = (merger *)sink;
    if (translate(self, &self->threads, &thread, MUST_EXIST) && keep_text(self, &name))
        self->profile->threads.items[thread].name = name;
}

static bool check_ending(merger *self, vp_ending ending) {
    return require(self, (unsigned)ending <= VP_ENDING_GONE, "a process has an unknown ending");
}

static void set_status(vp_sink *sink, const vp_status *given) {
    merger *self = (merger *)sink;
    vp_status status = *given;
    if (check_ending(self, status.ending) &&
        translate(self, &self->processes, &status.process, MUST_EXIST))
        self->profile->statuses.items[status.process] = status;
}

static void add_exit(vp_sink *sink, const vp_exit *seen) {
    merger *self = (merger *)sink;
    if (check_ending(self, seen->ending))
        have_memory(self, vp_array_push(&self->exits, *seen));
}

static void add_memory(vp_sink *sink, const vp_memory_use *given) {
    merger *self = (merger *)sink;
    vp_memory_use use = *given;
    if (translate(self, &self->processes, &use.process, MUST_EXIST))
        have_memory(self, vp_array_push(&self->profile->memory, use));
}

static void add_request(vp_sink *sink, const vp_request *given) {
    merger *self = (merger *)sink;
    vp_request request = *given;
    if (require(self, request.duration_ns <= request.time_ns, "a request began before all time") &&
        translate(self, &self->processes, &request.process, MUST_EXIST) &&
        translate(self, &self->label_sets, &request.labels, MAY_BE_NONE))
        have_memory(self, vp_array_push(&self->profile->requests, request));
}

static void add_note(vp_sink *sink, const vp_note *given) {
    merger *self = (merger *)sink;
    vp_note note = *given;
    if (translate(self, &self->processes, &note.process, MAY_BE_NONE) &&
        keep_text(self, &note.key) && keep_text(self, &note.value))
        have_memory(self, vp_array_push(&self->profile->notes, note));
}

static bool translate_site(merger *self, vp_id *thread, vp_id *stack, vp_id *labels) {
    return translate(self, &self->threads, thread, MUST_EXIST) &&
           translate(self, &self->stacks, stack, MAY_BE_NONE) &&
           translate(self, &self->label_sets, labels, MAY_BE_NONE);
}

static void add_heap_change(vp_sink *sink, const vp_heap_change *given) {
    merger *self = (merger *)sink;
    vp_heap_change change = *given;
    if (require(self, (unsigned)change.allocator < VP_ALLOCATORS,
                "a block has an unknown allocator") &&
        translate_site(self, &change.thread, &change.stack, &change.labels))
        have_memory(self, vp_array_push(&self->profile->heap_changes, change));
}

static void add_heap_holder(vp_sink *sink, const vp_heap_holder *given) {
    merger *self = (merger *)sink;
    vp_heap_holder holder = *given;
    if (translate_site(self, &holder.thread, &holder.stack, &holder.labels) &&
        keep_text(self, &holder.path))
        have_memory(self, vp_array_push(&self->profile->heap_holders, holder));
}

static void flush(vp_sink *sink) {
    (void)sink;
}

static void fold_exit(vp_status *status, const vp_exit *seen) {
    if (status->ending == VP_ENDING_NONE)
        status->cut_off = true;
    else if (status->ending == VP_ENDING_EXEC || status->cut_off)
        return;
    /* Python ends its recording in order, and only then dies of an unhandled Ctrl-C. */
    bool died_later =
        !status->cut_off && status->ending != VP_ENDING_GONE && seen->ending == VP_ENDING_KILLED;
    if (died_later && status->ending == VP_ENDING_KILLED)
        return;
    status->ending = died_later ? VP_ENDING_STOPPED : seen->ending;
    status->code = died_later ? 0 : seen->code;
}

/* An event in the history of one pid: the start of a process or, with `exit`, its end. */
typedef struct {
    uint32_t pid;
    vp_id process;
    uint64_t time_ns;
    const vp_exit *exit;
} pid_event;

static int compare_events(const void *a, const void *b) {
    const pid_event *first = a, *second = b;
    if (first->pid != second->pid)
        return first->pid < second->pid ? -1 : 1;
    if (first->time_ns != second->time_ns)
        return first->time_ns < second->time_ns ? -1 : 1;
    return !first->process - !second->process;
}

static void fold_exits(merger *self) {
    size_t count = 0;
    pid_event *events = calloc(count_of(&self->processes) + self->exits.count, sizeof *events);
    if (!events) {
        have_memory(self, false);
        return;
    }
    for (vp_id given = 1; given <= count_of(&self->processes); given++) {
        vp_id id = number_for(&self->processes, given);
        const vp_process *process = &self->profile->processes.items[id];
        events[count++] = (pid_event){process->pid, id, process->start_ns};
    }
    for (size_t i = 0; i < self->exits.count; i++) {
        const vp_exit *seen = &self->exits.items[i];
        events[count++] = (pid_event){seen->pid, 0, seen->time_ns, seen};
    }
    qsort(events, count, sizeof *events, compare_events);
    for (size_t i = 1; i < count; i++)
        if (events[i].exit && events[i - 1].process && events[i - 1].pid == events[i].pid)
            fold_exit(&self->profile->statuses.items[events[i - 1].process], events[i].exit);
    free(events);
}

static bool finish(vp_sink *sink, vp_error *error) {
    merger *self = (merger *)sink;
    if (self->exits.count && !sink->failed)
        fold_exits(self);
    bool ok = !sink->failed;
    if (!ok)
        *error = sink->error;
    vp_array_free(&self->processes.changed);
    vp_array_free(&self->threads.changed);
    vp_array_free(&self->modules.changed);
    vp_array_free(&self->functions.changed);
    vp_array_free(&self->frames.changed);
    vp_array_free(&self->stacks.changed);
    vp_array_free(&self->label_sets.changed);
    vp_array_free(&self->exits);
    free(self);
    return ok;
}

vp_sink *vp_profile_sink(vp_profile *profile) {
    static const vp_sink_methods methods = {
        add_process,   add_thread,      add_module,      add_function, add_frame, add_stack,
        add_label_set, add_sample,      rename_thread,   set_status,   add_exit,  add_memory,
        add_note,      add_heap_change, add_heap_holder, add_request,  flush,     finish};
    merger *self = calloc(1, sizeof *self);
    if (self)
        *self = (merger){.sink.methods = &methods, .profile = profile};
    return (vp_sink *)self;
}
