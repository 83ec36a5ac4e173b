/* Findings about time spent off the CPU. */
#include "report/findings.h"

#include <ctype.h>
#include <string.h>

#include "report/callees.h"
#include "report/wait_reason.h"

/* Any busy machine keeps threads waiting for a CPU now and then, so this takes a larger share. */
#define CPU_SHORTAGE_SHARE 0.25

/* Says who held what was waited for in `state` at the line `frame`, or with 0 at any line. */
static const char *say_holder(vp_summary *summary, vp_state state, vp_id frame,
                              uint64_t waited_ns) {
    const vp_profile *profile = summary->profile;
    vp_tally threads = {&summary->failed}, places = {&summary->failed}, stacks = {&summary->failed};
    for (size_t i = 0; i < profile->samples.count; i++) {
        const vp_sample *sample = &profile->samples.items[i];
        if (sample->state != state || !sample->cause_stack ||
            (frame && vp_place_of_stack(summary, sample->stack) != frame))
            continue;
        vp_id place = vp_place_of_stack(summary, sample->cause_stack);
        vp_tally_add(&places, place, sample->weight_ns);
        vp_tally_add(&threads, vp_pair(place, sample->cause_thread), sample->weight_ns);
        vp_tally_add(&stacks, vp_pair(place, vp_function_of_stack(summary, sample->cause_stack)),
                     sample->weight_ns);
    }
    vp_tally_entry place = vp_tally_largest(&places);
    /* A thread or a callee is named only if it accounts for most of the time at that line. */
    vp_id details[2] = {0};
    vp_tally *tallies[] = {&threads, &stacks};
    for (int which = 0; which < 2; which++) {
        for (size_t i = 0; i < tallies[which]->entries.count; i++) {
            vp_tally_entry entry = tallies[which]->entries.items[i];
            if (entry.key >> 32 == place.key && entry.amount > place.amount / 4 * 3)
                details[which] = (vp_id)entry.key;
        }
        vp_tally_free(tallies[which]);
    }
    vp_tally_free(&places);
    if (vp_share_of(place.amount, waited_ns) < VP_NOTABLE_SHARE)
        return "";
    bool native = !strcmp(profile->functions.items[details[1]].kind, VP_KIND_NATIVE) &&
                  summary->same_function[profile->frames.items[place.key].function] != details[1];
    return vp_say(
        summary, " For %s of that, %s held it in %s%s.",
        vp_say_share(summary, vp_share_of(place.amount, waited_ns)),
        details[0] ? vp_say_thread(summary, details[0]) : "another thread",
        vp_quote_frame(summary, (vp_id)place.key),
        native ? vp_say(summary, ", inside native %s", vp_say_function(summary, details[1])) : "");
}

/* The threads that spend a notable share of their lives in one state. */
typedef struct {
    uint32_t count;
    vp_id worst;
    uint64_t ns, life_ns;
    bool in_several_processes;
} affected_threads;

static affected_threads find_affected_threads(const vp_summary *summary, vp_state state) {
    affected_threads found = {0};
    uint64_t longest_ns = 0;
    for (size_t i = 0; i < summary->threads.count; i++) {
        const vp_thread_row *row = &summary->threads.items[i];
        double share = vp_share_of(row->state_ns[state], row->life_ns);
        /* The workers go on while the thread that only collects their results is kept waiting. */
        bool only_collects =
            state != VP_STATE_STOPPED && row->drives && row->joining_ns > row->life_ns / 2 &&
            row->state_ns[VP_STATE_RUNNING] < summary->state_ns[VP_STATE_RUNNING] / 10;
        if (share < VP_NOTABLE_SHARE || only_collects || vp_is_helper(summary, row))
            continue;
        found.in_several_processes |=
            found.count && !vp_share_a_process(summary, found.worst, row->thread);
        if (row->state_ns[state] > longest_ns) {
            longest_ns = row->state_ns[state];
            found.worst = row->thread;
        }
        found.count++;
        found.ns += row->state_ns[state];
        found.life_ns += row->life_ns;
    }
    return found;
}

/* Gives the start of a sentence about them, which the caller ends with what they waited for. */
static const char *say_affected_threads(vp_summary *summary, affected_threads found) {
    double share = vp_share_of(found.ns, found.life_ns);
    const char *worst = vp_say_thread(summary, found.worst);
    if (found.count == 1)
        return vp_say(summary, "%c%s spent %s of its time", toupper(*worst), worst + !!*worst,
                      vp_say_share(summary, share));
    return vp_say(summary, "%s%s spent %s of their time",
                  vp_say_count(summary, found.count, "thread"),
                  found.in_several_processes ? " in several processes"
                                             : vp_say_process_of(summary, found.worst),
                  vp_say_share(summary, share));
}

static double share_of_run(const vp_summary *summary, uint64_t ns) {
    return VP_MIN(vp_share_of(ns, summary->wall_ns), 1);
}

/* A few polls can fall into short waits by chance, so a wait must also have some length. */
static bool is_notable(const vp_summary *summary, uint64_t ns, double share) {
    return share_of_run(summary, ns) >= share && ns >= 30 * VP_MILLISECOND;
}

void vp_notice_gil_contention(vp_summary *summary) {
    affected_threads found = find_affected_threads(summary, VP_STATE_GIL);
    if (!is_notable(summary, found.ns, VP_NOTABLE_SHARE))
        return;
    /* The threads together may wait for longer than the run lasts, while each loses little. */
    double share = vp_share_of(found.ns, found.life_ns), cost = share_of_run(summary, found.ns);
    vp_add_finding(
        summary, "gil", share >= VP_LARGE_SHARE && cost >= VP_LARGE_SHARE ? 1 + cost / 2 : share,
        found.ns, share,
        vp_say(summary, "%s waiting for the GIL.%s", say_affected_threads(summary, found),
               say_holder(summary, VP_STATE_GIL, 0, summary->state_ns[VP_STATE_GIL])));
    vp_locate_finding(summary, 0, 1 << VP_STATE_GIL);
}

void vp_notice_cpu_shortage(vp_summary *summary) {
    affected_threads found = find_affected_threads(summary, VP_STATE_RUNNABLE);
    double share = vp_share_of(found.ns, found.life_ns);
    if (share < CPU_SHORTAGE_SHARE || !is_notable(summary, found.ns, CPU_SHORTAGE_SHARE))
        return;
    vp_add_finding(summary, "cpu_shortage", 0.02, found.ns, share,
                   vp_say(summary, "%s ready to run, with no CPU free.",
                          say_affected_threads(summary, found)));
    vp_locate_finding(summary, 0, 1 << VP_STATE_RUNNABLE);
}

void vp_notice_stops(vp_summary *summary) {
    affected_threads found = find_affected_threads(summary, VP_STATE_STOPPED);
    if (!is_notable(summary, found.ns, VP_NOTABLE_SHARE))
        return;
    vp_add_finding(summary, "stopped", 1 + share_of_run(summary, found.ns) / 2, found.ns,
                   vp_share_of(found.ns, found.life_ns),
                   vp_say(summary, "%s stopped, by a signal or a debugger.",
                          say_affected_threads(summary, found)));
    vp_locate_finding(summary, 0, 1 << VP_STATE_STOPPED);
}

/* What is waited for outside the program costs by the time that it holds the run up. */
static uint64_t cost_of(const vp_wait *wait) {
    return wait->reason == VP_WAIT_EXTERNAL || wait->reason == VP_WAIT_JOINING ? wait->held_ns
                                                                               : wait->ns;
}

/* The costliest sleep that has this reason, apart from `known`; NULL unless it is notable. Of the
 * waits for work, only the driver's says anything about the run. */
static const vp_wait *costliest_wait(const vp_summary *summary, vp_wait_reason reason,
                                     const vp_wait *known) {
    const vp_wait *best = NULL;
    for (size_t i = 0; i < summary->waits.count; i++) {
        const vp_wait *wait = &summary->waits.items[i];
        if (wait->reason == reason && vp_is_asleep(wait->state) && wait != known && wait->frame &&
            (reason == VP_WAIT_NO_WORK ? wait->by_driver : !wait->idle) &&
            (!best || cost_of(wait) > cost_of(best)))
            best = wait;
    }
    /* What a server waits for in its requests matters, however much time it has to spare. */
    double least = reason == VP_WAIT_EXTERNAL ? 0 : VP_NOTABLE_SHARE;
    return best && is_notable(summary, cost_of(best), least) ? best : NULL;
}

static const char *say_waiters(vp_summary *summary, const vp_wait *wait) {
    return say_affected_threads(summary,
                                (affected_threads){wait->threads, wait->thread, wait->ns,
                                                   wait->threads_ns, wait->in_several_processes});
}

void vp_notice_lock_contention(vp_summary *summary) {
    const vp_wait *wait = costliest_wait(summary, VP_WAIT_CONTENDED, NULL);
    if (!wait || vp_share_of(wait->ns, wait->threads_ns) < VP_NOTABLE_SHARE)
        return;
    vp_add_finding(summary, "lock", 1 + share_of_run(summary, wait->ns) / 2, wait->ns,
                   vp_share_of(wait->ns, wait->threads_ns),
                   vp_say(summary, "%s waiting for a lock in %s.%s", say_waiters(summary, wait),
                          vp_quote_frame(summary, wait->frame),
                          say_holder(summary, wait->state, wait->frame, wait->ns)));
    vp_locate_finding(summary, wait->frame, VP_ASLEEP);
}

const vp_wait *vp_wait_for_workers(const vp_summary *summary) {
    for (size_t i = 0; i < summary->waits.count; i++) {
        const vp_wait *wait = &summary->waits.items[i];
        if (wait->reason == VP_WAIT_JOINING && wait->by_driver && wait->held_ns < wait->ns / 2)
            return is_notable(summary, wait->ns, 2 * VP_LARGE_SHARE) ? wait : NULL;
    }
    return NULL;
}

/* This explains the other findings, and so comes after them. */
void vp_notice_waiting_for_workers(vp_summary *summary) {
    const vp_wait *wait = vp_wait_for_workers(summary);
    if (!wait)
        return;
    vp_add_finding(summary, "workers", 0.08, wait->ns, vp_share_of(wait->ns, wait->threads_ns),
                   vp_say(summary, "%s waiting for its own workers, in %s.",
                          say_waiters(summary, wait), vp_quote_frame(summary, wait->frame)));
    vp_locate_finding(summary, wait->frame, VP_ASLEEP);
}

/* Where the user's tasks wait most; NULL unless that is notable. */
static const vp_wait *longest_await(const vp_summary *summary) {
    for (size_t i = 0; i < summary->waits.count; i++) {
        const vp_wait *wait = &summary->waits.items[i];
        if (wait->state == VP_STATE_AWAITING && vp_is_users(summary, wait->frame))
            return is_notable(summary, wait->ns, VP_NOTABLE_SHARE) ? wait : NULL;
    }
    return NULL;
}

uint64_t vp_working_ns(const vp_summary *summary) {
    const vp_wait *idle = costliest_wait(summary, VP_WAIT_NO_WORK, NULL);
    if (!idle || longest_await(summary))
        return summary->wall_ns;
    uint64_t ns = summary->state_ns[VP_STATE_RUNNING] + summary->state_ns[VP_STATE_RUNNABLE];
    for (size_t i = 0; i < summary->waits.count; i++)
        ns += summary->waits.items[i].idle ? 0 : summary->waits.items[i].held_ns;
    return VP_MIN(ns, summary->wall_ns);
}

/* That an event loop is idle explains nothing, so this says what its tasks wait for. */
static const char *say_awaited(vp_summary *summary, const vp_wait *wait) {
    return vp_say(
        summary, "Its tasks spent %s of their waiting (%s) in %s.",
        vp_say_share(summary, vp_share_of(wait->ns, summary->state_ns[VP_STATE_AWAITING])),
        vp_say_time(summary, wait->ns), vp_quote_frame(summary, wait->frame));
}

/* Names the library's calls between the user's line and the wait. */
static const char *say_waiting_call(vp_summary *summary, const vp_wait *wait) {
    const vp_stack *stacks = summary->profile->stacks.items;
    uint64_t *weights = vp_summary_alloc(summary, summary->profile->stacks.count, sizeof *weights);
    if (!weights || !vp_is_users(summary, wait->frame) || wait->reason != VP_WAIT_EXTERNAL) {
        free(weights);
        return "";
    }
    vp_id stack = wait->stack;
    while (summary->same_line[stacks[stack].frame] != summary->stacks[stack].vm)
        stack = stacks[stack].parent;
    weights[stack] = wait->ns;
    vp_callees callees = vp_find_callees(summary, weights);
    free(weights);
    return callees.count ? vp_say(summary, ", in %s", vp_say_callees(summary, &callees)) : "";
}

static void add_wait(vp_summary *summary, const vp_wait *wait, double rank, const char *before) {
    const char *doing = wait->reason == VP_WAIT_EXTERNAL
                            ? "blocked in"
                            : "waiting for another thread or process in";
    vp_add_finding(summary, "waiting", rank, wait->ns, vp_share_of(wait->ns, wait->threads_ns),
                   vp_say(summary, "%s%s%s %s %s%s.", before, *before ? " " : "",
                          say_waiters(summary, wait), doing, vp_quote_frame(summary, wait->frame),
                          say_waiting_call(summary, wait)));
    vp_locate_finding(summary, wait->frame, VP_ASLEEP);
}

/* What the driver waits for says more than that it waits, unless that is a program without a VM. */
static const vp_wait *main_wait(const vp_summary *summary) {
    const vp_wait *wait = costliest_wait(summary, VP_WAIT_EXTERNAL, NULL);
    const vp_wait *joining = costliest_wait(summary, VP_WAIT_JOINING, vp_wait_for_workers(summary));
    return joining && (!wait || cost_of(wait) < cost_of(joining) / 3 ||
                       (!summary->stacks[wait->stack].vm && summary->stacks[joining->stack].vm))
               ? joining
               : wait;
}

/* That the program mostly waits is either a finding by itself, or leads the finding about `wait`.
 * Gives that first sentence, or else "". */
static const char *notice_little_cpu(vp_summary *summary, const vp_wait *wait) {
    uint64_t cpu_ns = summary->state_ns[VP_STATE_RUNNING];
    const char *text = vp_say(summary, "The program mostly waits: it used %s of CPU time in %s.",
                              vp_say_time(summary, cpu_ns), vp_say_time(summary, summary->wall_ns));
    const vp_wait *idle = costliest_wait(summary, VP_WAIT_NO_WORK, NULL);
    idle = idle && idle->ns > (summary->wall_ns - cpu_ns) / 2 ? idle : NULL;
    const vp_wait *awaited = idle ? longest_await(summary) : NULL;
    double share = wait ? share_of_run(summary, cost_of(wait)) : 0;
    if (share >= 0.3 || (share >= VP_NOTABLE_SHARE && (!idle || idle->ns < wait->ns)))
        return text;
    /* That a server has time to spare is no fault, so what it does when it works comes first. */
    bool has_time_to_spare = idle && !awaited;
    if (has_time_to_spare)
        text = vp_say(summary, "%s For most of the rest it had no work to do.", text);
    vp_add_finding(summary, "waiting", has_time_to_spare ? 0.07 : 0.99, summary->wall_ns - cpu_ns,
                   1 - share_of_run(summary, cpu_ns),
                   awaited ? vp_say(summary, "%s %s", text, say_awaited(summary, awaited)) : text);
    vp_locate_finding(summary, awaited ? awaited->frame : 0,
                      awaited ? 1 << VP_STATE_AWAITING : VP_ASLEEP);
    return "";
}

/* Tasks can keep their loop idle for much of a run that otherwise computes. That costs
 * nothing while what they await is the program's own workers. */
static void notice_awaiting(vp_summary *summary) {
    const vp_wait *idle = costliest_wait(summary, VP_WAIT_NO_WORK, NULL);
    const vp_wait *awaited = idle ? longest_await(summary) : NULL;
    if (!awaited || !vp_share_a_process(summary, idle->thread, awaited->thread) ||
        !is_notable(summary, idle->held_ns, VP_SECOND_SHARE))
        return;
    double share = share_of_run(summary, idle->ns);
    vp_add_finding(summary, "waiting", share_of_run(summary, idle->held_ns) * 0.9, idle->ns, share,
                   vp_say(summary, "The event loop was idle for %s of the run. %s",
                          vp_say_share(summary, share), say_awaited(summary, awaited)));
    vp_locate_finding(summary, awaited->frame, 1 << VP_STATE_AWAITING);
}

void vp_notice_waiting(vp_summary *summary) {
    const vp_wait *wait = main_wait(summary);
    const char *before = "";
    if (!summary->trust.filtered && vp_mostly_waits(summary))
        before = notice_little_cpu(summary, wait);
    else if (!summary->trust.filtered)
        notice_awaiting(summary);
    const vp_wait *waits[] = {wait, wait && wait->reason == VP_WAIT_EXTERNAL
                                        ? costliest_wait(summary, VP_WAIT_EXTERNAL, wait)
                                        : NULL};
    for (size_t i = 0; i < VP_COUNT(waits) && waits[i]; i++, before = "") {
        double share = VP_MIN(vp_share_of(cost_of(waits[i]), vp_working_ns(summary)), 1);
        if (*before || (share >= VP_SECOND_SHARE && (!i || summary->stacks[waits[i]->stack].vm)))
            add_wait(summary, waits[i], *before ? 0.99 : share * 0.9, before);
    }
}
