/* Findings about whole processes: where they work, how they end, and how they grow. */
#include "report/findings.h"

#include <inttypes.h>

/* Importing large packages alone can add tens of megabytes. */
enum { NOTABLE_GROWTH = 100 << 20 };

/* This explains the other findings, and so comes after them. */
void vp_notice_children(vp_summary *summary) {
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

void vp_notice_killed(vp_summary *summary) {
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

void vp_notice_memory_growth(vp_summary *summary) {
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
