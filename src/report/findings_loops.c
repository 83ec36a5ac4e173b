/* How long event loops ran, and the finding about what blocked them. */
#include "report/findings.h"

#include <inttypes.h>
#include <string.h>

#include "report/wait_reason.h"

typedef struct {
    uint64_t first_ns, last_ns;
    uint64_t busy_ns; /* on a CPU, or blocking the loop */
    uint64_t blocked_ns, awaited_ns;
} loop;

typedef struct {
    vp_summary *summary;
    bool *in_task;            /* by stack */
    const char **step_length; /* by label set; NULL unless it blocked a loop */
    loop *loops;              /* by thread row */
    vp_id culprit;            /* the line that blocked them most */
} loop_analysis;

static bool is_task(const vp_function *function) {
    return vp_is_marker_function(function, VP_TASK_MARKER);
}

static void find_loops(loop_analysis *self) {
    const vp_profile *profile = self->summary->profile;
    for (vp_id id = 1; id < profile->label_sets.count; id++)
        self->step_length[id] = vp_label_value(profile, id, VP_LABEL_LOOP_BLOCKED);
    for (size_t i = 0; i < profile->samples.count; i++) {
        const vp_sample *sample = &profile->samples.items[i];
        bool blocks = self->step_length[sample->labels],
             awaits = sample->state == VP_STATE_AWAITING;
        if (!blocks && !self->in_task[sample->stack])
            continue;
        loop *own = &self->loops[self->summary->thread_rows[sample->thread]];
        /* The weight of many tasks at once says nothing of when they began. */
        uint64_t start_ns = sample->time_ns - (awaits ? 0 : sample->weight_ns);
        own->first_ns = own->last_ns ? VP_MIN(own->first_ns, start_ns) : start_ns;
        own->last_ns = VP_MAX(own->last_ns, awaits ? start_ns : sample->time_ns);
        own->busy_ns += awaits ? 0 : sample->weight_ns;
        own->blocked_ns += blocks ? sample->weight_ns : 0;
        own->awaited_ns += awaits ? sample->weight_ns : 0;
    }
}

/* A loop's time is its thread's, but for what that did before the loop began and after it ended. */
static loop add_up_loops(loop_analysis *self, uint64_t *span_ns, uint32_t *count) {
    vp_summary *summary = self->summary;
    const vp_profile *profile = summary->profile;
    loop total = {0};
    for (size_t i = 0; i < profile->samples.count; i++) {
        const vp_sample *sample = &profile->samples.items[i];
        const loop *own = &self->loops[summary->thread_rows[sample->thread]];
        if (!own->last_ns || sample->state == VP_STATE_AWAITING)
            continue;
        bool within = sample->time_ns > own->first_ns && sample->time_ns <= own->last_ns;
        if (within ||
            (sample->state == VP_STATE_BLOCKED &&
             vp_reason_for_wait(summary, sample->stack, sample->state) == VP_WAIT_NO_WORK))
            *span_ns += sample->weight_ns;
    }
    for (size_t row = 0; row < summary->threads.count; row++) {
        *count += self->loops[row].last_ns != 0;
        total.busy_ns += self->loops[row].busy_ns;
        total.blocked_ns += self->loops[row].blocked_ns;
        total.awaited_ns += self->loops[row].awaited_ns;
    }
    return total;
}

/* Says how one function blocked the loop: where, in what way, and in steps of what length. */
static const char *say_culprit(loop_analysis *self, vp_id function) {
    vp_summary *summary = self->summary;
    vp_tally places = {&summary->failed};
    uint64_t ns[2] = {0}, longest_ms = 0;
    for (size_t i = 0; i < summary->profile->samples.count; i++) {
        const vp_sample *sample = &summary->profile->samples.items[i];
        vp_id place = vp_place_of_stack(summary, sample->stack);
        if (!self->step_length[sample->labels] || vp_function_of_frame(summary, place) != function)
            continue;
        vp_tally_add(&places, place, sample->weight_ns);
        ns[sample->state >= VP_STATE_LOCK] += sample->weight_ns;
        longest_ms = VP_MAX(longest_ms, strtoull(self->step_length[sample->labels], NULL, 10));
    }
    vp_id place = (vp_id)vp_tally_largest(&places).key;
    vp_tally_free(&places);
    self->culprit = self->culprit ? self->culprit : place;
    return vp_say(summary, "%s, %s%s", vp_quote_frame(summary, place),
                  ns[1] > ns[0] ? "in a blocking call" : "computing",
                  longest_ms
                      ? vp_say(summary, ", at worst for about %" PRIu64 " ms at a time", longest_ms)
                      : "");
}

static void notice_blockage(loop_analysis *self, loop total, uint64_t span_ns, uint32_t count) {
    vp_summary *summary = self->summary;
    double share = VP_MIN(vp_share_of(total.blocked_ns, span_ns), 1);
    if (share < VP_NOTABLE_SHARE / 2)
        return;
    vp_tally functions = {&summary->failed};
    for (size_t i = 0; i < summary->profile->samples.count; i++) {
        const vp_sample *sample = &summary->profile->samples.items[i];
        if (self->step_length[sample->labels])
            vp_tally_add(&functions,
                         vp_function_of_frame(summary, vp_place_of_stack(summary, sample->stack)),
                         sample->weight_ns);
    }
    vp_tally_sort(&functions);
    const char *text = vp_say(summary, "%s blocked for %s of the time that %s ran (%s)",
                              count == 1 ? "The event loop was"
                                         : vp_say(summary, "%" PRIu32 " event loops were", count),
                              vp_say_share(summary, share), count == 1 ? "it" : "they",
                              vp_say_time(summary, total.blocked_ns));
    for (size_t i = 0; i < VP_MIN(functions.entries.count, 2); i++) {
        vp_tally_entry entry = functions.entries.items[i];
        double part = vp_share_of(entry.amount, total.blocked_ns);
        if (part >= VP_NEARLY_ALL)
            text = vp_say(summary, "%s, by %s", text, say_culprit(self, (vp_id)entry.key));
        else if (!i || part >= VP_LARGE_SHARE)
            text = vp_say(summary, "%s%s %s of that by %s", text, i ? ";" : ":",
                          vp_say_share(summary, part), say_culprit(self, (vp_id)entry.key));
    }
    vp_tally_free(&functions);
    /* A loop with no other task to hold up is only a way to run a program, so the finding ranks
     * low. */
    vp_add_finding(summary, "loop_blocked",
                   total.awaited_ns && share >= VP_NOTABLE_SHARE ? 1 + share : 0.04,
                   total.blocked_ns, share, vp_say(summary, "%s.", text));
    vp_locate_finding(summary, self->culprit, VP_ANY_STATE);
}

void vp_notice_event_loops(vp_summary *summary) {
    const vp_profile *profile = summary->profile;
    loop_analysis self = {
        summary, vp_stacks_under(summary, is_task),
        (const char **)vp_summary_alloc(summary, profile->label_sets.count, sizeof(char *)),
        vp_summary_alloc(summary, summary->threads.count, sizeof(loop))};
    /* A filter removes part of the loops' time, so the shares would be wrong. */
    if (!summary->failed && !summary->trust.filtered) {
        uint64_t span_ns = 0;
        uint32_t count = 0;
        find_loops(&self);
        loop total = add_up_loops(&self, &span_ns, &count);
        if (span_ns) {
            notice_blockage(&self, total, span_ns, count);
            vp_notice_serial_awaits(summary, span_ns, total.busy_ns, total.awaited_ns);
        }
    }
    free(self.in_task);
    free((void *)self.step_length);
    free(self.loops);
}
