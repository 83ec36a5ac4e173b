/* The finding about awaits that run one after another, and could overlap. */
#include "report/findings.h"

#include <inttypes.h>

#include "report/source_lines.h"

/* Adds a task's time to each line of the user's that it awaits through, up to the task's marker. A
 * line that only calls asyncio's own sleep() or get() has the top bit of its key set. */
static void add_awaits(vp_summary *summary, vp_tally *lines, vp_id stack, uint64_t ns) {
    const vp_stack *stacks = summary->profile->stacks.items;
    bool is_plain = true;
    for (; stack && !vp_is_marker(summary, stacks[stack].frame, VP_TASK_MARKER);
         stack = stacks[stack].parent) {
        vp_origin origin = vp_origin_of(vp_frame_function(summary->profile, stacks[stack].frame));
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
            vp_function_of_frame(summary, (vp_id)entry.key) ==
                vp_function_of_frame(summary, found.frame)) {
            found.ns += entry.amount;
            found.lines++;
        }
    }
    return found.lines > 1 && !(top.key >> 32) ? found : (series){0};
}

static series find_series(vp_summary *summary, uint64_t awaited_ns) {
    /* Each candidate may take reading a source file, and later ones are too small to matter. */
    enum { CANDIDATES = 16 };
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
        series found = !paces && vp_awaits_in_for_loop(summary, (vp_id)entry.key)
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

void vp_notice_serial_awaits(vp_summary *summary, uint64_t span_ns, uint64_t busy_ns,
                             uint64_t awaited_ns) {
    double idle = 1 - vp_share_of(busy_ns, span_ns);
    series found = idle >= 0.5 ? find_series(summary, awaited_ns) : (series){0};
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
