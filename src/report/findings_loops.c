/* Findings about event loops: what blocked them, and awaits that could overlap. */
#include "report/findings.h"

#include <inttypes.h>
#include <string.h>

#include "base/text.h"
#include "profile/origin.h"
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

static const vp_function *function_at(const vp_summary *summary, vp_id stack) {
    return vp_frame_function(summary->profile, summary->profile->stacks.items[stack].frame);
}

static bool is_task(const vp_function *function) {
    return vp_starts_with(function->name, "[task ") && !strcmp(function->kind, VP_KIND_MARKER);
}

static void find_loops(loop_analysis *self) {
    const vp_profile *profile = self->summary->profile;
    for (vp_id id = 1; id < profile->stacks.count; id++)
        self->in_task[id] = self->in_task[profile->stacks.items[id].parent] ||
                            is_task(function_at(self->summary, id));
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

static vp_id function_of_place(const vp_summary *summary, vp_id place) {
    return summary->same_function[summary->profile->frames.items[place].function];
}

/* Says how one function blocked the loop: where, in what way, and in steps of what length. */
static const char *say_culprit(loop_analysis *self, vp_id function) {
    vp_summary *summary = self->summary;
    vp_tally places = {&summary->failed};
    uint64_t ns[2] = {0}, longest_ms = 0;
    for (size_t i = 0; i < summary->profile->samples.count; i++) {
        const vp_sample *sample = &summary->profile->samples.items[i];
        vp_id place = vp_place_of_stack(summary, sample->stack);
        if (!self->step_length[sample->labels] || function_of_place(summary, place) != function)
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
                         function_of_place(summary, vp_place_of_stack(summary, sample->stack)),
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

/* Moves `*text` to the first word of the nearest line above that is less indented. False if there
 * is none. */
static bool find_enclosing_line(const char *start, const char **text, size_t *indent) {
    while (*text > start) {
        const char *line = *text;
        while (line > start && line[-1] != '\n')
            line--;
        if (line == start)
            return false;
        for (line--; line > start && line[-1] != '\n';)
            line--;
        size_t width = strspn(line, " \t");
        *text = line + width;
        if (width < *indent && !strchr("#\n)]", **text)) {
            *indent = width;
            return true;
        }
    }
    return false;
}

/* Whether the line awaits in a `for`. A `while` or an `async for` waits for things to happen. */
static bool awaits_in_for_loop(vp_summary *summary, vp_id frame) {
    const char *quoted = vp_source_line(summary, frame);
    if (!strstr(quoted, "await "))
        return false;
    if (strstr(quoted, " for ") && !strstr(quoted, "async for ") && !strchr(quoted, '*'))
        return true;
    const char *start = vp_buffer_text(&summary->source), *text = start;
    for (uint32_t line = summary->profile->frames.items[frame].line; --line;)
        text += strcspn(text, "\n") + 1;
    size_t indent = strspn(text, " \t");
    text += indent;
    do {
        if (vp_starts_with(text, "for "))
            return true;
    } while (!vp_starts_with(text, "async def ") && !vp_starts_with(text, "while ") &&
             !vp_starts_with(text, "async for ") && find_enclosing_line(start, &text, &indent));
    return false;
}

/* Adds a task's time to each line of the user's that it awaits through, up to the task's marker. A
 * line that only calls asyncio's own sleep() or get() has the top bit of its key set. */
static void add_awaits(vp_summary *summary, vp_tally *lines, vp_id stack, uint64_t ns) {
    const vp_stack *stacks = summary->profile->stacks.items;
    bool is_plain = true;
    for (; stack && !is_task(function_at(summary, stack)); stack = stacks[stack].parent) {
        vp_origin origin = vp_origin_of(function_at(summary, stack));
        if (origin == VP_ORIGIN_USER)
            vp_tally_add(lines, vp_pair(is_plain, summary->same_line[stacks[stack].frame]), ns);
        is_plain &= origin < VP_ORIGIN_PACKAGE;
    }
}

typedef struct {
    vp_id frame;
    uint64_t ns;
    uint32_t lines; /* 1 for a line in a loop */
} series;

/* The lines of one function that each await a good part of its time. */
static series lines_in_a_row(const vp_summary *summary, const vp_tally *lines, size_t first) {
    vp_tally_entry top = lines->entries.items[first];
    series found = {(vp_id)top.key};
    for (size_t i = first; i < lines->entries.count; i++) {
        vp_tally_entry entry = lines->entries.items[i];
        if (!(entry.key >> 32) && entry.amount >= top.amount / 4 &&
            function_of_place(summary, (vp_id)entry.key) ==
                function_of_place(summary, found.frame)) {
            found.ns += entry.amount;
            found.lines++;
        }
    }
    return found.lines > 1 && !(top.key >> 32) ? found : (series){0};
}

static series find_series(loop_analysis *self, uint64_t awaited_ns) {
    /* Each candidate may take reading a source file, and later ones are too small to matter. */
    enum { CANDIDATES = 16 };
    vp_summary *summary = self->summary;
    vp_tally stacks = {&summary->failed}, lines = {&summary->failed};
    for (size_t i = 0; i < summary->profile->samples.count; i++) {
        const vp_sample *sample = &summary->profile->samples.items[i];
        if (sample->state == VP_STATE_AWAITING)
            vp_tally_add(&stacks, sample->stack, sample->weight_ns);
    }
    for (size_t i = 0; i < stacks.entries.count; i++)
        add_awaits(summary, &lines, (vp_id)stacks.entries.items[i].key,
                   stacks.entries.items[i].amount);
    vp_tally_sort(&lines);
    series best = {0};
    for (size_t i = 0; i < VP_MIN(lines.entries.count, CANDIDATES); i++) {
        vp_tally_entry entry = lines.entries.items[i];
        /* A task that sleeps in a loop while others work is pacing itself on purpose. */
        bool paces = entry.key >> 32 && vp_share_of(entry.amount, awaited_ns) < VP_NEARLY_ALL;
        series found = !paces && awaits_in_for_loop(summary, (vp_id)entry.key)
                           ? (series){(vp_id)entry.key, entry.amount, 1}
                           : lines_in_a_row(summary, &lines, i);
        /* A later line must be clearly larger to win. A `for` loop wins more easily, as it is the
         * likelier fault. */
        if (found.ns > best.ns + best.ns / 8 ||
            (found.lines == 1 && best.lines > 1 && found.ns > best.ns / 2))
            best = found;
    }
    vp_tally_free(&stacks);
    vp_tally_free(&lines);
    return best;
}

static void notice_serial_awaits(loop_analysis *self, loop total, uint64_t span_ns) {
    vp_summary *summary = self->summary;
    double idle = 1 - vp_share_of(total.busy_ns, span_ns);
    series found = idle >= 0.5 ? find_series(self, total.awaited_ns) : (series){0};
    double tasks = vp_share_of(found.ns, span_ns), share = VP_MIN(tasks, 1);
    if (tasks < VP_LARGE_SHARE)
        return;
    const char *who =
        tasks < 1.5 ? vp_say(summary, "%s of the event loop's time (%s) goes to awaits",
                             vp_say_share(summary, share), vp_say_time(summary, found.ns))
                    : vp_say(summary, "At any time, about %.0f tasks are each in awaits", tasks);
    vp_add_finding(
        summary, "serial_awaits", 1 + share / 4, found.ns, share,
        vp_say(summary,
               "%s that run one after another, %s %s, while the loop is %s idle. If they are "
               "independent, gather() or a TaskGroup would overlap them.",
               who,
               found.lines > 1 ? vp_say(summary, "on %" PRIu32 " lines such as", found.lines)
                               : "in",
               vp_quote_frame(summary, found.frame), vp_say_share(summary, idle)));
    vp_locate_finding(summary, found.frame, 1 << VP_STATE_AWAITING);
}

void vp_notice_event_loops(vp_summary *summary) {
    const vp_profile *profile = summary->profile;
    loop_analysis self = {
        summary, vp_summary_alloc(summary, profile->stacks.count, sizeof(bool)),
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
            notice_serial_awaits(&self, total, span_ns);
        }
    }
    free(self.in_task);
    free((void *)self.step_length);
    free(self.loops);
}
