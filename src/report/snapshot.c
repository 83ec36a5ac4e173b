#include "report/snapshot.h"

#include <inttypes.h>
#include <string.h>

#include "base/text.h"
#include "profile/origin.h"
#include "report/parts.h"
#include "report/source_lines.h"
#include "report/words.h"

/* A recorder writes each waiting thread and task more often than this. */
#define SNAPSHOT_NS (250 * VP_MILLISECOND)
/* The names of a group of threads should fit on a line or two. */
enum { MOST_NAMED = 6 };
/* A deeper stack is nearly always a recursion, so its middle is left out. */
enum { MOST_FRAMES = 200 };

typedef struct {
    vp_summary *summary;
    vp_buffer *text;
    const vp_sample **latest; /* by thread; NULL once it has been shown */
    vp_id process;
    uint64_t end_ns;
} snapshot;

static void add_line(snapshot *self, const char *line) {
    vp_add_printable(self->text, line);
    vp_buffer_add_byte(self->text, '\n');
}

static void add_stack(snapshot *self, vp_id stack) {
    vp_summary *summary = self->summary;
    const vp_profile *profile = summary->profile;
    uint32_t depth = vp_stack_depth(profile, stack);
    for (uint32_t i = 0; stack; stack = profile->stacks.items[stack].parent, i++) {
        if (i >= MOST_FRAMES / 2 && depth - i > MOST_FRAMES / 2) {
            if (i == MOST_FRAMES / 2)
                add_line(self, vp_say(summary, "    [%s]",
                                      vp_say_count(summary, depth - MOST_FRAMES, "more frame")));
            continue;
        }
        vp_id frame = profile->stacks.items[stack].frame;
        bool is_own = vp_origin_of(vp_frame_function(profile, frame)) == VP_ORIGIN_USER;
        const char *source = is_own ? vp_source_line(summary, frame) : "";
        add_line(self, vp_say(summary, "    %s%s%s", vp_say_frame(summary, frame),
                              *source ? "   " : "", vp_say_briefly(summary, source, 100)));
    }
}

static bool is_present(const snapshot *self, vp_id thread) {
    const vp_sample *sample = self->latest[thread];
    return sample && self->summary->profile->threads.items[thread].process == self->process &&
           sample->time_ns + SNAPSHOT_NS >= self->end_ns;
}

static vp_id holder_for(const snapshot *self, vp_id thread) {
    return is_present(self, thread) && self->latest[thread]->state == VP_STATE_LOCK
               ? self->latest[thread]->cause_thread
               : 0;
}

/* Each cycle of waiting threads is reported once, starting from its first thread. */
static void add_deadlock(snapshot *self, vp_id first) {
    vp_summary *summary = self->summary;
    vp_id next = holder_for(self, first);
    for (size_t steps = 0; next > first && steps < summary->profile->threads.count; steps++)
        next = holder_for(self, next);
    if (next != first)
        return;
    vp_buffer_add_text(self->text, "\nDeadlock:\n");
    do {
        vp_id place = vp_place_of_stack(summary, self->latest[next]->stack);
        add_line(self, vp_say(summary, "  %s waits in %s for a lock that %s holds",
                              vp_say_thread(summary, next), vp_say_frame(summary, place),
                              vp_say_thread(summary, holder_for(self, next))));
        next = holder_for(self, next);
    } while (next != first);
}

static const char *say_state(vp_summary *summary, const vp_sample *sample) {
    static const char *const STATES[VP_STATES] = {
        [VP_STATE_RUNNING] = "running",         [VP_STATE_RUNNABLE] = "running",
        [VP_STATE_GIL] = "waiting for the GIL", [VP_STATE_LOCK] = "waiting for a lock",
        [VP_STATE_BLOCKED] = "blocked",         [VP_STATE_STOPPED] = "stopped"};
    return sample->cause_thread ? vp_say(summary, "%s, held by %s", STATES[sample->state],
                                         vp_say_thread(summary, sample->cause_thread))
                                : STATES[sample->state];
}

/* Shows a thread together with all others that have the same stack and state. */
static void add_thread(snapshot *self, vp_id first) {
    vp_summary *summary = self->summary;
    const vp_sample *sample = self->latest[first];
    const char *names = "";
    size_t count = 0;
    for (vp_id id = first; id < summary->profile->threads.count; id++) {
        const vp_sample *other = self->latest[id];
        if (!is_present(self, id) || other->stack != sample->stack ||
            other->state != sample->state || other->cause_thread != sample->cause_thread)
            continue;
        self->latest[id] = NULL;
        if (count++ < MOST_NAMED)
            names = vp_say(summary, "%s%s%s [%" PRIu64 "]", names, *names ? ", " : "",
                           vp_say_thread(summary, id), summary->profile->threads.items[id].tid);
    }
    if (count > MOST_NAMED)
        names = vp_say(summary, "%s and %zu more", names, count - MOST_NAMED);
    vp_buffer_add_byte(self->text, '\n');
    add_line(self, vp_say(summary, "T%s: %s", names + 1, say_state(summary, sample)));
    add_stack(self, sample->stack);
}

static bool is_task(const snapshot *self, const vp_sample *sample) {
    return sample->state == VP_STATE_AWAITING &&
           self->summary->profile->threads.items[sample->thread].process == self->process;
}

/* A sample's weight is the number of its tasks times the time since the pass before, which gives
 * that number. */
static void add_tasks(snapshot *self) {
    vp_summary *summary = self->summary;
    const vp_profile *profile = summary->profile;
    const vp_sample *first = profile->samples.items, *end = first + profile->samples.count;
    uint64_t last_ns = 0, before_ns = profile->processes.items[self->process].start_ns;
    for (const vp_sample *sample = first; sample < end; sample++) {
        if (is_task(self, sample) && sample->time_ns > last_ns) {
            before_ns = VP_MAX(before_ns, last_ns);
            last_ns = sample->time_ns;
        }
    }
    if (last_ns + SNAPSHOT_NS < self->end_ns || last_ns <= before_ns)
        return;
    vp_tally by_stack = {&summary->failed};
    for (const vp_sample *sample = first; sample < end; sample++)
        if (is_task(self, sample) && sample->time_ns == last_ns)
            vp_tally_add(&by_stack, sample->stack, sample->weight_ns);
    vp_tally_sort(&by_stack);
    uint64_t span_ns = VP_MIN(last_ns - before_ns, 2 * SNAPSHOT_NS);
    for (size_t i = 0; i < by_stack.entries.count; i++) {
        uint64_t count = (by_stack.entries.items[i].amount + span_ns / 2) / span_ns;
        vp_buffer_printf(self->text, "\n%s: suspended\n",
                         vp_say_count(summary, VP_MAX(count, 1), "task"));
        add_stack(self, (vp_id)by_stack.entries.items[i].key);
    }
    vp_tally_free(&by_stack);
}

static void add_process(snapshot *self) {
    vp_summary *summary = self->summary;
    const vp_profile *profile = summary->profile;
    const vp_process *process = &profile->processes.items[self->process];
    const vp_status *status = &profile->statuses.items[self->process];
    bool has_ended = status->ending == VP_ENDING_EXITED || status->ending == VP_ENDING_KILLED;
    self->end_ns = 0;
    for (vp_id id = 1; id < profile->threads.count; id++)
        if (self->latest[id] && profile->threads.items[id].process == self->process)
            self->end_ns = VP_MAX(self->end_ns, self->latest[id]->time_ns);
    vp_buffer_add_text(self->text, self->text->size ? "\n" : "");
    for (size_t i = 0; i < profile->notes.count; i++) {
        const vp_note *note = &profile->notes.items[i];
        if (note->process == self->process && !strcmp(note->key, VP_NOTE_WARNING))
            add_line(self, note->value);
    }
    add_line(self, vp_say(summary, "Process %" PRIu32 ": %s%s%s%s%s", process->pid,
                          process->command, *process->vm ? ", " : "", process->vm,
                          has_ended ? ", " : "", has_ended ? vp_say_ending(summary, status) : ""));
    for (vp_id id = 1; id < profile->threads.count; id++)
        add_deadlock(self, id);
    for (int mains = 1; mains >= 0; mains--)
        for (vp_id id = 1; id < profile->threads.count; id++)
            if (is_present(self, id) && (profile->threads.items[id].tid == process->pid) == mains)
                add_thread(self, id);
    add_tasks(self);
    for (size_t i = 0; i < profile->notes.count; i++) {
        const vp_note *note = &profile->notes.items[i];
        if (note->process == self->process && !strcmp(note->key, VP_NOTE_CAVEAT)) {
            vp_buffer_add_byte(self->text, '\n');
            add_line(self, note->value);
        }
    }
}

void vp_summary_add_snapshot(vp_summary *summary, uint32_t pid, vp_buffer *text) {
    const vp_profile *profile = summary->profile;
    snapshot self = {summary, text,
                     (const vp_sample **)vp_summary_alloc(summary, profile->threads.count,
                                                          sizeof(const vp_sample *))};
    for (size_t i = 0; self.latest && i < profile->samples.count; i++) {
        const vp_sample *sample = &profile->samples.items[i],
                        **latest = &self.latest[sample->thread];
        if (sample->state != VP_STATE_AWAITING &&
            (!*latest || sample->time_ns >= (*latest)->time_ns))
            *latest = sample;
    }
    /* A pid that has run several programs is running the last. */
    vp_id only = 0;
    for (vp_id id = 1; id < profile->processes.count; id++)
        only = pid && profile->processes.items[id].pid == pid ? id : only;
    for (self.process = 1; self.latest && self.process < profile->processes.count; self.process++)
        if (!only || self.process == only)
            add_process(&self);
    if (!text->size)
        vp_buffer_add_text(text, "The profile is empty.\n");
    text->failed |= summary->failed;
    free((void *)self.latest);
}
