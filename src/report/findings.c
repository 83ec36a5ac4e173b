#include "report/findings.h"

#include <inttypes.h>
#include <string.h>

#include "profile/origin.h"

/* With fewer samples, a share of one half is uncertain by over 30 points. */
enum { ENOUGH_SAMPLES = 10 };
/* Importing large packages alone can add tens of megabytes. */
enum { NOTABLE_GROWTH = 100 << 20 };

void vp_add_finding(vp_summary *summary, const char *id, double rank, uint64_t ns, double share,
                    const char *text) {
    vp_summary_push(summary, &summary->findings, (vp_finding){id, text, ns, share, rank});
}

void vp_locate_finding(vp_summary *summary, vp_id frame, unsigned states) {
    const vp_profile *profile = summary->profile;
    bool *holds = vp_summary_alloc(summary, profile->stacks.count, sizeof *holds);
    if (summary->failed) {
        free(holds);
        return;
    }
    holds[0] = !frame;
    for (vp_id id = 1; id < profile->stacks.count; id++)
        holds[id] = holds[profile->stacks.items[id].parent] ||
                    summary->same_line[profile->stacks.items[id].frame] == frame;
    vp_tally rows = {&summary->failed};
    uint64_t ns = 0, from_ns = UINT64_MAX, to_ns = 0;
    for (size_t i = 0; i < profile->samples.count; i++) {
        const vp_sample *sample = &profile->samples.items[i];
        if (!(states >> sample->state & 1) || !holds[sample->stack])
            continue;
        uint64_t length_ns = sample->weight_ns / VP_MAX(sample->tasks, 1U);
        vp_tally_add(&rows, summary->thread_rows[sample->thread], sample->weight_ns);
        ns += sample->weight_ns;
        from_ns = VP_MIN(from_ns, sample->time_ns - VP_MIN(sample->time_ns, length_ns));
        to_ns = VP_MAX(to_ns, sample->time_ns);
    }
    vp_finding *finding = &summary->findings.items[summary->findings.count - 1];
    vp_tally_entry row = vp_tally_largest(&rows);
    finding->frame = frame;
    finding->wall = states != VP_ON_CPU;
    if (vp_share_of(row.amount, ns) >= VP_NEARLY_ALL)
        finding->thread = summary->threads.items[row.key].thread;
    if (to_ns && summary->wall_ns) {
        finding->from_ns = from_ns;
        finding->to_ns = to_ns;
    }
    vp_tally_free(&rows);
    free(holds);
}

const char *vp_quote_frame(vp_summary *summary, vp_id frame) {
    const char *line = vp_say_briefly(summary, vp_source_line(summary, frame), 60);
    return *line ? vp_say(summary, "%s `%s`", vp_say_frame(summary, frame), line)
                 : vp_say_frame(summary, frame);
}

static const char *view_name(const vp_summary *summary) {
    return summary->options.wall ? "wall time" : "CPU time";
}

/* Gives the view's share of the whole run, or 0 if it has too few samples to say anything. */
static double importance_of_view(const vp_summary *summary) {
    if (!summary->options.wall && summary->trust.period_ns &&
        summary->trust.samples < ENOUGH_SAMPLES)
        return 0;
    uint64_t busy_ns = summary->view_ns + summary->state_ns[VP_STATE_RUNNABLE];
    return busy_ns < summary->wall_ns ? vp_share_of(busy_ns, summary->wall_ns) : 1;
}

/* The function that ran most under a line, and for how long. */
static vp_tally_entry busiest_under(vp_summary *summary, vp_id own, bool only_native) {
    vp_tally leaves = {&summary->failed};
    for (vp_id id = 1; id < summary->profile->stacks.count; id++) {
        if (summary->stacks[id].own != own || !summary->weights[id])
            continue;
        vp_id function = vp_function_of_stack(summary, id);
        if (!only_native ||
            !strcmp(summary->profile->functions.items[function].kind, VP_KIND_NATIVE))
            vp_tally_add(&leaves, function, summary->weights[id]);
    }
    vp_tally_entry busiest = vp_tally_largest(&leaves);
    vp_tally_free(&leaves);
    return busiest;
}

static bool notice_hot_line(vp_summary *summary, const vp_hot_line *line, double importance) {
    double share = vp_share_of(line->ns, summary->view_ns);
    double native_share = vp_share_of(line->native_ns, summary->view_ns);
    /* Every wait ends in native code, so in the wall view that is not worth saying. */
    bool native = native_share > share / 2 && !summary->options.wall;
    if (share < VP_LARGE_SHARE)
        return false;
    vp_tally_entry busiest = busiest_under(summary, line->frame, native);
    vp_id leaf = (vp_id)busiest.key;
    const char *detail;
    if (native)
        detail =
            vp_say(summary, " %s of that is native code, most of all %s.",
                   vp_say_share(summary, native_share / share), vp_say_function(summary, leaf));
    else if (leaf != summary->same_function[summary->profile->frames.items[line->frame].function])
        detail = vp_say(summary, " The busiest function under it is %s, with %s.",
                        vp_say_function(summary, leaf),
                        vp_say_share(summary, vp_share_of(busiest.amount, summary->view_ns)));
    else
        return false;
    vp_add_finding(summary, native ? "native_hot_spot" : "hot_call", share * importance, line->ns,
                   share,
                   vp_say(summary, "%s of the %s goes to %s.%s", vp_say_share(summary, share),
                          view_name(summary), vp_quote_frame(summary, line->frame), detail));
    vp_locate_finding(summary, line->frame, summary->options.wall ? ~0U : VP_ON_CPU);
    return true;
}

static const vp_hot_line *hottest_line_of(const vp_summary *summary, vp_id function) {
    for (size_t i = 0; i < summary->lines.count; i++)
        if (summary->same_function[summary->profile->frames.items[summary->lines.items[i].frame]
                                       .function] == function)
            return &summary->lines.items[i];
    return NULL;
}

/* Under a framework the hottest function is seldom the user's. This names a line that they can
 * change. */
static const char *say_own_line(vp_summary *summary, vp_id hottest) {
    const vp_profile *profile = summary->profile;
    for (size_t i = 0; i < summary->own_lines.count &&
                       vp_origin_of(&profile->functions.items[hottest]) != VP_ORIGIN_USER;
         i++) {
        const vp_hot_line *line = &summary->own_lines.items[i];
        double share = vp_share_of(line->ns, summary->view_ns);
        if (share >= VP_NOTABLE_SHARE / 2 &&
            vp_origin_of(vp_frame_function(profile, line->frame)) == VP_ORIGIN_USER)
            return vp_say(summary, " Of your code, %s takes most, with %s.",
                          vp_quote_frame(summary, line->frame), vp_say_share(summary, share));
    }
    return "";
}

static bool is_garbage_collection(const vp_summary *summary, vp_id function) {
    return !strcmp(summary->profile->functions.items[function].name, "[garbage collection]");
}

static void notice_hot_code(vp_summary *summary) {
    double importance = importance_of_view(summary);
    if (!summary->functions.count ||
        importance < (vp_mostly_waits(summary) ? VP_LARGE_SHARE : 0.01))
        return;
    const vp_hot_function *top = &summary->functions.items[0];
    bool said = false;
    for (size_t i = 0; i < VP_MIN(summary->own_lines.count, 2); i++)
        said |= notice_hot_line(summary, &summary->own_lines.items[i], importance);
    double share = vp_share_of(top->self_ns, summary->view_ns);
    /* notice_garbage_collection() reports this case. */
    if (share * importance >= VP_NOTABLE_SHARE && is_garbage_collection(summary, top->function))
        return;
    if (said && (share < VP_LARGE_SHARE ||
                 vp_origin_of(&summary->profile->functions.items[top->function]) != VP_ORIGIN_USER))
        return;
    const char *percent = vp_say_share(summary, share),
               *name = vp_say_function(summary, top->function),
               *own = say_own_line(summary, top->function);
    if (share < VP_NOTABLE_SHARE) {
        vp_add_finding(summary, "flat", 0, top->self_ns, share,
                       vp_say(summary,
                              "The %s is spread out: the hottest function, %s, takes %s itself.%s",
                              view_name(summary), name, percent, own));
        return;
    }
    const vp_hot_line *line = hottest_line_of(summary, top->function);
    const char *detail = "";
    if (line && line->ns - line->native_ns > top->self_ns / 2)
        detail = vp_say(summary, ", mostly on line %" PRIu32,
                        summary->profile->frames.items[line->frame].line);
    vp_add_finding(summary, "hot_function", share * importance, top->self_ns, share,
                   vp_say(summary, "%s of the %s goes to %s itself%s.%s", percent,
                          view_name(summary), name, detail, own));
}

static void notice_garbage_collection(vp_summary *summary) {
    for (size_t i = 0; i < summary->functions.count; i++) {
        const vp_hot_function *hot = &summary->functions.items[i];
        double share = vp_share_of(hot->total_ns, summary->view_ns);
        if (share * importance_of_view(summary) >= VP_NOTABLE_SHARE &&
            is_garbage_collection(summary, hot->function))
            vp_add_finding(summary, "garbage_collection", share * importance_of_view(summary),
                           hot->total_ns, share,
                           vp_say(summary, "Garbage collection takes %s of the %s.",
                                  vp_say_share(summary, share), view_name(summary)));
    }
}

static void notice_children(vp_summary *summary) {
    const vp_process_row *busiest = NULL;
    uint64_t cpu_ns = 0, all_ns = summary->state_ns[VP_STATE_RUNNING], count = 0;
    for (size_t i = 0; i < summary->processes.count; i++) {
        const vp_process_row *row = &summary->processes.items[i];
        if (row->is_child && row->cpu_ns) {
            busiest = busiest ? busiest : row;
            cpu_ns += row->cpu_ns;
            count++;
        }
    }
    double share = vp_share_of(cpu_ns, all_ns);
    if (busiest && share >= VP_LARGE_SHARE)
        vp_add_finding(
            summary, "children", share * VP_MIN(vp_share_of(all_ns, summary->wall_ns), 1), cpu_ns,
            share,
            vp_say(summary, "%s of the CPU time is spent in %s; the busiest is hottest in %s.",
                   vp_say_share(summary, share), vp_say_count(summary, count, "child process"),
                   vp_say_frame(summary, busiest->frame)));
}

static void notice_killed(vp_summary *summary) {
    const vp_profile *profile = summary->profile;
    const vp_process_row *first = NULL;
    size_t count = 0;
    for (size_t i = 0; i < summary->processes.count; i++) {
        const vp_process_row *row = &summary->processes.items[i];
        const vp_status *status = &profile->statuses.items[row->process];
        if (status->ending != VP_ENDING_KILLED || vp_ended_in_order(status))
            continue;
        count++;
        if (!first || (status->code != VP_TERMINATE &&
                       profile->statuses.items[first->process].code == VP_TERMINATE))
            first = row;
    }
    if (!first)
        return;
    const vp_process *process = &profile->processes.items[first->process];
    const vp_status *status = &profile->statuses.items[first->process];
    double share = vp_share_of(first->cpu_ns, summary->state_ns[VP_STATE_RUNNING]);
    vp_add_finding(
        summary, "killed", status->code == VP_TERMINATE ? 0.01 : 2, first->cpu_ns, share,
        vp_say(summary,
               "%s %" PRIu32 " (%s) was %s after about %s, having used %s of the CPU time.%s",
               first->is_child ? "Child process" : "Process", process->pid,
               vp_say_briefly(summary, process->command, 40), vp_say_ending(summary, status),
               vp_say_time(summary, first->wall_ns), vp_say_share(summary, share),
               count > 1 ? vp_say(summary, " %zu were killed in all.", count) : ""));
}

static void notice_memory_growth(vp_summary *summary) {
    const vp_memory_growth *growth = &summary->memory;
    if (growth->grown_bytes < NOTABLE_GROWTH || growth->grown_bytes < growth->first_bytes)
        return;
    vp_add_finding(summary, "memory", 0.05, 0, vp_share_of(growth->grown_bytes, growth->peak_bytes),
                   vp_say(summary, "Memory grew from %s to %s, and ended at %s.",
                          vp_say_bytes(summary, growth->first_bytes),
                          vp_say_bytes(summary, growth->peak_bytes),
                          vp_say_bytes(summary, growth->last_bytes)));
}

static void notice_emptiness(vp_summary *summary) {
    if (!summary->profile->samples.count)
        vp_add_finding(summary, "empty", 3, 0, 0,
                       summary->trust.filtered ? "No samples match the filter."
                                               : "This profile is empty: it holds no samples.");
}

static int compare_findings(const void *a, const void *b) {
    const vp_finding *first = a, *second = b;
    int order = (first->rank < second->rank) - (first->rank > second->rank);
    return order ? order : strcmp(first->id, second->id);
}

void vp_find_findings(vp_summary *summary) {
    static void (*const notices[])(vp_summary *) = {
        notice_emptiness,          notice_killed,
        notice_children,           vp_notice_gil_contention,
        vp_notice_lock_contention, vp_notice_waiting,
        vp_notice_cpu_shortage,    vp_notice_stops,
        notice_hot_code,           notice_garbage_collection,
        notice_memory_growth,      vp_notice_event_loops,
        vp_notice_routes,
    };
    for (size_t i = 0; i < VP_COUNT(notices); i++)
        notices[i](summary);
    vp_sort(&summary->findings, compare_findings);
}
