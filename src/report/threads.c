/* A row for each thread and process, with its time. */
#include "profile/filter.h"
#include "report/parts.h"

#include <string.h>

typedef struct {
    uint64_t start_ns, end_ns;
} interval;

static int compare_intervals(const void *a, const void *b) {
    return vp_descending(((const interval *)b)->start_ns, ((const interval *)a)->start_ns);
}

/* Profiles that were merged may lie days apart, and the gaps are nobody's time. */
static uint64_t covered_ns(interval *lives, size_t count) {
    qsort(lives, count, sizeof *lives, compare_intervals);
    uint64_t total = 0, reached = 0;
    for (size_t i = 0; i < count; i++) {
        if (lives[i].end_ns > VP_MAX(reached, lives[i].start_ns))
            total += lives[i].end_ns - VP_MAX(reached, lives[i].start_ns);
        reached = VP_MAX(reached, lives[i].end_ns);
    }
    return total;
}

static uint32_t row_for(vp_summary *summary, vp_intern *rows, uint64_t owner, uint64_t id,
                        const char *name) {
    uint64_t key[] = {owner, id, (uintptr_t)name};
    uint32_t number = vp_intern_add(rows, key, sizeof key);
    summary->failed |= !number;
    return number - 1;
}

static void make_rows(vp_summary *summary, uint32_t *process_rows) {
    const vp_profile *profile = summary->profile;
    vp_intern rows = {0};
    for (vp_id id = 1; id < profile->processes.count && !summary->failed; id++) {
        const vp_process *process = &profile->processes.items[id];
        uint32_t row = row_for(summary, &rows, process->parent_pid, process->pid, process->command);
        if (row == summary->processes.count)
            vp_summary_push(summary, &summary->processes, (vp_process_row){id});
        if (!summary->failed &&
            process->start_ns >=
                profile->processes.items[summary->processes.items[row].process].start_ns)
            summary->processes.items[row].process = id;
        process_rows[id] = row;
    }
    vp_intern_free(&rows);
    for (vp_id id = 1; id < profile->threads.count && !summary->failed; id++) {
        const vp_thread *thread = &profile->threads.items[id];
        uint32_t owner = process_rows[thread->process];
        summary->thread_rows[id] = row_for(summary, &rows, owner, thread->tid, thread->name);
        if (summary->thread_rows[id] == summary->threads.count)
            vp_summary_push(summary, &summary->threads, (vp_thread_row){id, owner});
    }
    vp_intern_free(&rows);
}

static void mark_children(vp_summary *summary) {
    const vp_process *processes = summary->profile->processes.items;
    vp_tally pids = {&summary->failed};
    for (size_t id = 1; id < summary->profile->processes.count; id++)
        vp_tally_add(&pids, processes[id].pid, 1);
    for (size_t i = 0; i < summary->processes.count; i++) {
        vp_process_row *row = &summary->processes.items[i];
        uint32_t parent = processes[row->process].parent_pid;
        row->is_child = parent && vp_tally_get(&pids, parent);
    }
    vp_tally_free(&pids);
}

/* Where no thread has its process's ID, as on other systems than Linux or after a filter, the first
 * stands in. A recording that begins late may meet a library's native thread before any other. */
static void mark_main_threads(vp_summary *summary) {
    const vp_profile *profile = summary->profile;
    if (profile->threads.count < 2)
        return;
    vp_thread_row *rows = summary->threads.items;
    vp_id first_process = rows->process_row, first_with_vm = 0;
    bool is_known = false, is_filtered = vp_has_note(profile, VP_NOTE_FILTERED);
    for (size_t i = 0; i < summary->threads.count; i++) {
        const vp_thread *thread = &profile->threads.items[rows[i].thread];
        /* One that a filter has left out may still be there, as the holder of a lock. */
        rows[i].is_main = thread->tid == profile->processes.items[thread->process].pid &&
                          (rows[i].life_ns || !is_filtered);
        is_known |= rows[i].is_main && rows[i].process_row == first_process;
    }
    for (size_t i = 0; !is_known && i < profile->samples.count; i++) {
        const vp_sample *sample = &profile->samples.items[i];
        if (summary->stacks[sample->stack].vm && !summary->stacks[sample->stack].on_worker &&
            rows[summary->thread_rows[sample->thread]].process_row == first_process &&
            (!first_with_vm || sample->thread < first_with_vm))
            first_with_vm = sample->thread;
    }
    rows[summary->thread_rows[first_with_vm ? first_with_vm : 1]].is_main |= !is_known;
}

static void add_up(vp_summary *summary, const uint32_t *process_rows, interval *lives) {
    const vp_profile *profile = summary->profile;
    for (size_t id = 1; id < profile->processes.count; id++)
        lives[id] = (interval){UINT64_MAX, profile->statuses.items[id].time_ns};
    for (size_t i = 0; i < profile->samples.count; i++) {
        const vp_sample *sample = &profile->samples.items[i];
        vp_thread_row *row = &summary->threads.items[summary->thread_rows[sample->thread]];
        interval *life = &lives[profile->threads.items[sample->thread].process];
        row->state_ns[sample->state] += sample->weight_ns;
        if (sample->time_ns >= sample->weight_ns)
            life->start_ns = VP_MIN(life->start_ns, sample->time_ns - sample->weight_ns);
        life->end_ns = VP_MAX(life->end_ns, sample->time_ns);
    }
    for (size_t i = 0; i < summary->threads.count; i++) {
        vp_thread_row *row = &summary->threads.items[i];
        for (vp_state state = 0; state < VP_STATES; state++) {
            summary->state_ns[state] += row->state_ns[state];
            row->life_ns += state == VP_STATE_AWAITING ? 0 : row->state_ns[state];
        }
        summary->processes.items[row->process_row].cpu_ns += row->state_ns[VP_STATE_RUNNING];
    }
    for (size_t id = 1; id < profile->processes.count; id++) {
        if (profile->processes.items[id].start_ns)
            lives[id].start_ns = profile->processes.items[id].start_ns;
        summary->processes.items[process_rows[id]].wall_ns += covered_ns(&lives[id], 1);
    }
    summary->wall_ns = covered_ns(lives, profile->processes.count);
}

void vp_find_threads(vp_summary *summary) {
    size_t count = summary->profile->processes.count;
    uint32_t *process_rows = vp_summary_alloc(summary, count, sizeof *process_rows);
    interval *lives = vp_summary_alloc(summary, count, sizeof *lives);
    if (process_rows && lives)
        make_rows(summary, process_rows);
    if (process_rows && lives && !summary->failed) {
        add_up(summary, process_rows, lives);
        mark_children(summary);
        mark_main_threads(summary);
    }
    free(process_rows);
    free(lives);
}
