/* Which process is the program, and which thread drives it. */
#include "report/parts.h"

/* Pids are used again, so parents can even form a ring. No real tree is deeper than this. */
enum { MOST_ANCESTORS = 64 };

static vp_process_row *parent_of(vp_summary *summary, const vp_map *rows,
                                 const vp_process_row *row) {
    uint32_t pid = summary->profile->processes.items[row->process].parent_pid;
    uint64_t place = pid ? vp_map_get(rows, pid) : 0;
    return place ? &summary->processes.items[place - 1] : NULL;
}

/* The program is the first to run a VM. If none does, it is the command that was recorded. */
static void find_program(vp_summary *summary, bool any_has_vm) {
    vp_map rows = {0};
    for (size_t i = 0; i < summary->processes.count; i++) {
        const vp_process_row *row = &summary->processes.items[i];
        uint32_t pid = summary->profile->processes.items[row->process].pid;
        if (row->has_vm || !vp_map_get(&rows, pid))
            summary->failed |= !vp_map_put(&rows, pid, i + 1);
    }
    for (size_t i = 0; i < summary->processes.count; i++) {
        vp_process_row *row = &summary->processes.items[i], *above = row;
        row->is_program = any_has_vm ? row->has_vm : !row->is_child;
        for (int left = MOST_ANCESTORS; left && (above = parent_of(summary, &rows, above)); left--)
            row->is_program &= !above->has_vm || above == row;
        above = row;
        for (int left = MOST_ANCESTORS;
             row->is_program && left && (above = parent_of(summary, &rows, above)); left--)
            above->is_launcher = above != row;
    }
    vp_map_free(&rows);
}

static bool takes_mutex(const vp_profile *profile, vp_id stack) {
    for (int left = 8; stack && left; stack = profile->stacks.items[stack].parent, left--) {
        const char *name = vp_frame_function(profile, profile->stacks.items[stack].frame)->name;
        if (strstr(name, "mutex") || strstr(name, "Mutex") || strstr(name, "rwlock"))
            return true;
    }
    return false;
}

/* The java command, for one, runs the program in a second thread, and its first only joins that. */
static void find_threads_that_only_join(vp_summary *summary) {
    vp_tally joining = {&summary->failed};
    for (size_t i = 0; i < summary->profile->samples.count; i++) {
        const vp_sample *sample = &summary->profile->samples.items[i];
        uint32_t number = summary->thread_rows[sample->thread];
        const vp_thread_row *row = &summary->threads.items[number];
        if (row->is_main && sample->state == VP_STATE_LOCK && !sample->cause_thread &&
            !summary->processes.items[row->process_row].has_vm &&
            !takes_mutex(summary->profile, sample->stack))
            vp_tally_add(&joining, number, sample->weight_ns);
    }
    for (size_t i = 0; i < joining.entries.count; i++) {
        vp_tally_entry entry = joining.entries.items[i];
        vp_thread_row *row = &summary->threads.items[entry.key];
        row->only_joins =
            entry.amount > (row->life_ns - row->state_ns[VP_STATE_RUNNABLE]) / 5 * 4 &&
            row->state_ns[VP_STATE_RUNNING] < summary->processes.items[row->process_row].cpu_ns / 2;
    }
    vp_tally_free(&joining);
}

bool vp_is_helper(const vp_summary *summary, const vp_thread_row *row) {
    return !row->drives && !row->runs_users_code &&
           row->state_ns[VP_STATE_RUNNING] <
               summary->state_ns[VP_STATE_RUNNING] / (4 * summary->threads.count);
}

void vp_find_roles(vp_summary *summary) {
    bool any_has_vm = false;
    for (size_t i = 0; i < summary->profile->samples.count; i++) {
        const vp_sample *sample = &summary->profile->samples.items[i];
        vp_thread_row *row = &summary->threads.items[summary->thread_rows[sample->thread]];
        /* A thread with the user's code has a VM too, so its other samples can add nothing. */
        if (row->runs_users_code)
            continue;
        vp_stack_facts facts = summary->stacks[sample->stack];
        row->runs_users_code |= vp_is_users(summary, facts.place) && !facts.on_worker;
        summary->processes.items[row->process_row].has_vm |= facts.vm != 0;
        any_has_vm |= facts.vm != 0;
    }
    find_program(summary, any_has_vm);
    find_threads_that_only_join(summary);
    for (size_t i = 0; i < summary->threads.count; i++) {
        vp_thread_row *row = &summary->threads.items[i];
        row->drives = summary->processes.items[row->process_row].is_program && row->is_main &&
                      !row->only_joins;
    }
}
