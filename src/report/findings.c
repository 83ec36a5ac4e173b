#include "report/findings.h"

#include <inttypes.h>
#include <string.h>

#include "report/heap.h"
#include "report/source_lines.h"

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
        notice_emptiness,          vp_notice_killed,
        vp_notice_children,        vp_notice_gil_contention,
        vp_notice_lock_contention, vp_notice_waiting,
        vp_notice_cpu_shortage,    vp_notice_stops,
        vp_notice_compiled_code,   vp_notice_hot_code,
        vp_notice_memory_growth,   vp_notice_event_loops,
        vp_notice_routes,          vp_notice_peak,
    };
    if (vp_sums_bytes(summary))
        vp_notice_heap(summary);
    for (size_t i = 0; !vp_sums_bytes(summary) && i < VP_COUNT(notices); i++)
        notices[i](summary);
    drop_repeats(summary);
    vp_sort(&summary->findings, compare_findings);
}
