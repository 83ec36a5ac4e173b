#include "report/findings.h"

#include <inttypes.h>
#include <string.h>

#include "report/heap.h"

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

const char *vp_quote_line(vp_summary *summary, vp_id frame) {
    const char *line = vp_say_briefly(summary, vp_source_line(summary, frame), 60);
    uint32_t number = summary->profile->frames.items[frame].line;
    return *line ? vp_say(summary, "line %" PRIu32 " `%s`", number, line)
                 : vp_say(summary, "line %" PRIu32, number);
}

/* This explains the other findings, and so comes after them. */
static void notice_children(vp_summary *summary) {
    const vp_process_row *busiest = NULL;
    uint64_t cpu_ns = 0, count = 0;
    for (size_t i = 0; i < summary->processes.count; i++) {
        const vp_process_row *row = &summary->processes.items[i];
        if (row->is_child && !row->is_program && !row->is_launcher && row->cpu_ns) {
            busiest = busiest ? busiest : row;
            cpu_ns += row->cpu_ns;
            count++;
        }
    }
    double share = vp_share_of(cpu_ns, summary->state_ns[VP_STATE_RUNNING]);
    if (!busiest || share < VP_LARGE_SHARE || cpu_ns < summary->wall_ns / 10) {
        vp_notice_waiting_for_workers(summary);
        return;
    }
    const vp_wait *wait = vp_wait_for_workers(summary);
    const char *text =
        vp_say(summary, "%s of the CPU time is spent in %s", vp_say_share(summary, share),
               vp_say_count(summary, count, "child process"));
    if (wait && vp_is_users(summary, wait->frame))
        text = vp_say(summary, "%s, for which the parent waits in %s", text,
                      vp_say_frame(summary, wait->frame));
    /* A pool's own line would only hide the finding that says what the workers do. */
    if (vp_is_users(summary, busiest->frame) || vp_is_marker(summary, busiest->frame, ""))
        text = vp_say(summary, "%s; process %" PRIu32 "%s is hottest in %s", text,
                      summary->profile->processes.items[busiest->process].pid,
                      count > 1 ? ", the busiest," : "", vp_say_frame(summary, busiest->frame));
    vp_add_finding(summary, "children", 0.08, cpu_ns, share, vp_say(summary, "%s.", text));
    vp_locate_finding(summary, busiest->frame, VP_ON_CPU);
}

static void locate_in_process(vp_summary *summary, vp_id process) {
    if (!summary->failed)
        summary->findings.items[summary->findings.count - 1].process = process;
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
    locate_in_process(summary, first->process);
}

static void notice_memory_growth(vp_summary *summary) {
    const vp_memory_growth *growth = &summary->memory;
    if (summary->heap || growth->grown_bytes < NOTABLE_GROWTH ||
        growth->grown_bytes < growth->first_bytes)
        return;
    vp_add_finding(summary, "memory", 0.05, 0, vp_share_of(growth->grown_bytes, growth->peak_bytes),
                   vp_say(summary,
                          "Memory grew from %s to %s, and ended at %s. Record with --heap to see "
                          "which lines hold it.",
                          vp_say_bytes(summary, growth->first_bytes),
                          vp_say_bytes(summary, growth->peak_bytes),
                          vp_say_bytes(summary, growth->last_bytes)));
    locate_in_process(summary, growth->process);
}

static void notice_emptiness(vp_summary *summary) {
    if (!summary->profile->samples.count && !summary->profile->heap_changes.count)
        vp_add_finding(summary, "empty", 3, 0, 0,
                       summary->trust.filtered ? "No samples match the filter."
                                               : "This profile is empty: it holds no samples.");
}

static int compare_findings(const void *a, const void *b) {
    const vp_finding *first = a, *second = b;
    int order = (first->rank < second->rank) - (first->rank > second->rank);
    return order ? order : strcmp(first->id, second->id);
}

static vp_finding *wait_at(vp_summary *summary, vp_id frame, size_t count) {
    for (vp_finding *finding = summary->findings.items; frame && count--; finding++)
        if (finding->frame == frame &&
            (!strcmp(finding->id, "waiting") || !strcmp(finding->id, "lock")))
            return finding;
    return NULL;
}

/* In the wall view a line that waits is also hot code, and the finding about its wait says more.
 * One about the event loop that it blocks says more still. */
static void drop_repeats(vp_summary *summary) {
    size_t kept = 0;
    for (size_t i = 0; i < summary->findings.count; i++) {
        vp_finding finding = summary->findings.items[i];
        vp_finding *wait = finding.wall ? wait_at(summary, finding.frame, kept) : NULL;
        if (wait && vp_starts_with(finding.id, "hot_")) {
            wait->rank = VP_MAX(wait->rank, finding.rank);
            continue;
        }
        if (wait && !strcmp(finding.id, "loop_blocked") && finding.rank > wait->rank) {
            *wait = finding;
            continue;
        }
        summary->findings.items[kept++] = finding;
    }
    summary->findings.count = kept;
}

void vp_find_findings(vp_summary *summary) {
    static void (*const notices[])(vp_summary *) = {
        notice_emptiness,          notice_killed,
        notice_children,           vp_notice_gil_contention,
        vp_notice_lock_contention, vp_notice_waiting,
        vp_notice_cpu_shortage,    vp_notice_stops,
        vp_notice_compiled_code,   vp_notice_hot_code,
        notice_memory_growth,      vp_notice_event_loops,
        vp_notice_routes,          vp_notice_peak,
    };
    if (vp_sums_bytes(summary))
        vp_notice_heap(summary);
    for (size_t i = 0; !vp_sums_bytes(summary) && i < VP_COUNT(notices); i++)
        notices[i](summary);
    drop_repeats(summary);
    vp_sort(&summary->findings, compare_findings);
}
