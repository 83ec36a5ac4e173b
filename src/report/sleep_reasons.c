/* Recognises the sleeps that are a wait for work, or for the program's own workers. A driver waits
 * for its workers if they work just while it waits. */
#include "report/sleep_sites.h"

#include "profile/filter.h"
#include "report/wait_reason.h"

/* Workers never fill all of a wait, as they take time to start and to hand their results over. */
#define MOSTLY 0.6

static bool is_inside_extension(const vp_summary *summary, vp_id stack) {
    const vp_profile *profile = summary->profile;
    for (int left = 64; stack && left; stack = profile->stacks.items[stack].parent, left--) {
        const vp_function *function =
            vp_frame_function(profile, profile->stacks.items[stack].frame);
        if (vp_is_vm_function(function))
            break;
        if (function->module && strstr(profile->modules.items[function->module].path, "-packages"))
            return true;
    }
    return false;
}

static bool waits_for_workers(const vp_sleep_analysis *self, const vp_sleep_site *site,
                              bool is_filtered) {
    const vp_summary *summary = self->summary;
    const vp_thread_row *row = vp_row_at(self, site->row);
    double beside = vp_share_of(site->beside_work_ns, site->ns);
    /* A filter may have left the workers out, and a library's pool is awaited just as a lock is. */
    if (is_filtered && site->on_lock && !site->has_holder &&
        is_inside_extension(summary, site->stack))
        return true;
    if (site->has_holder || beside < MOSTLY)
        return false;
    if (site->on_lock && vp_share_of(site->beside_native_work_ns, site->ns) >= MOSTLY)
        return true;
    if (!row->drives)
        return false;
    /* A lock in a line of the user's is most likely one that they share among threads. */
    if (site->on_lock)
        return !vp_is_users(summary, summary->stacks[site->stack].vm);
    uint64_t other_ns = row->life_ns - site->ns,
             beside_other_ns = self->threads[site->row].beside_work_ns - site->beside_work_ns;
    /* Workers also start and end while their parent is busy. A library seldom sleeps except to poll
     * for them, so then more of such overlap is allowed. */
    const vp_function *call =
        &summary->profile->functions.items[vp_function_of_stack(summary, site->stack)];
    bool polls =
        strstr(call->name, "sleep") && !vp_is_users(summary, summary->stacks[site->stack].vm);
    return other_ns > row->life_ns / 100 &&
           vp_share_of(beside_other_ns, other_ns) < beside * (polls ? 0.9 : 0.5);
}

/* The lines under which a library calls the user's code back, as a server's loop does. */
static bool *find_lines_that_call_back(vp_summary *summary) {
    const vp_profile *profile = summary->profile;
    bool *calls_back = vp_summary_alloc(summary, profile->frames.count, sizeof *calls_back);
    for (size_t id = 1; calls_back && id < profile->stacks.count; id++) {
        vp_stack_facts caller = summary->stacks[profile->stacks.items[id].parent];
        if (vp_is_users(summary, profile->stacks.items[id].frame) &&
            !vp_is_users(summary, caller.vm))
            calls_back[caller.place] = true;
    }
    return calls_back;
}

void vp_correct_reasons(vp_sleep_analysis *self) {
    vp_summary *summary = self->summary;
    bool *calls_back = find_lines_that_call_back(summary), has_handler_threads = false;
    bool is_filtered = vp_has_note(summary->profile, VP_NOTE_FILTERED);
    for (size_t row = 0; row < summary->threads.count; row++)
        has_handler_threads |=
            vp_row_at(self, row)->runs_users_code && !vp_row_at(self, row)->drives;
    for (size_t i = 0; calls_back && i < self->sites.count; i++) {
        vp_sleep_site *site = &self->sites.items[i];
        const vp_thread_row *row = vp_row_at(self, site->row);
        vp_id line = summary->stacks[site->stack].vm;
        bool in_users = vp_is_users(summary, site->place);
        bool is_servers_loop =
            site->reason == VP_WAIT_EXTERNAL && vp_waits_for_events(summary, site->stack) &&
            (in_users ? !vp_is_users(summary, line) &&
                            (calls_back[site->place] ||
                             (row->drives && has_handler_threads && site->ns > row->life_ns / 2))
                      : !row->drives);
        /* A thread that sleeps with no VM frame is a native worker, such as those of BLAS. */
        bool is_native_worker = !line && (!row->is_main || row->only_joins);
        /* A library's thread that sleeps on a lock that nobody holds is waiting for a job. */
        bool awaits_job = site->reason == VP_WAIT_CONTENDED && !site->has_holder && !in_users &&
                          line && !row->drives;
        if (is_servers_loop || is_native_worker || awaits_job ||
            summary->processes.items[row->process_row].is_launcher)
            site->reason = VP_WAIT_NO_WORK;
        else if (site->reason <= VP_WAIT_EXTERNAL && waits_for_workers(self, site, is_filtered))
            site->reason = VP_WAIT_JOINING;
    }
    free(calls_back);
}
