/* Findings about time spent off the CPU. */
#include "report/findings.h"

#include <ctype.h>
#include <string.h>

#include "profile/origin.h"

/* Any busy machine keeps threads waiting for a CPU now and then, so this takes a larger share. */
#define CPU_SHORTAGE_SHARE 0.25

/* Says who held what was waited for in `state`, at the line `frame`. A `frame` of 0 means any line.
 */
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
    double worst_share;
} affected_threads;

static affected_threads find_affected_threads(const vp_summary *summary, vp_state state) {
    affected_threads found = {0};
    uint64_t longest_ns = 0;
    for (size_t i = 0; i < summary->threads.count; i++) {
        const vp_thread_row *row = &summary->threads.items[i];
        double share = vp_share_of(row->state_ns[state], row->life_ns);
        if (share < VP_NOTABLE_SHARE)
            continue;
        if (row->state_ns[state] > longest_ns) {
            longest_ns = row->state_ns[state];
            found.worst = row->thread;
            found.worst_share = share;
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
    const char *worst = vp_say_thread(summary, found.worst), *detail = "";
    if (found.count == 1)
        return vp_say(summary, "%c%s spent %s of its time", toupper(*worst), worst + !!*worst,
                      vp_say_share(summary, share));
    if (found.worst_share > share + 0.05)
        detail = vp_say(summary, " (%s: %s)", worst, vp_say_share(summary, found.worst_share));
    return vp_say(summary, "%s spent %s of their time%s",
                  vp_say_count(summary, found.count, "thread"), vp_say_share(summary, share),
                  detail);
}

static double share_of_run(const vp_summary *summary, uint64_t ns) {
    return VP_MIN(vp_share_of(ns, summary->wall_ns), 1);
}

void vp_notice_gil_contention(vp_summary *summary) {
    affected_threads found = find_affected_threads(summary, VP_STATE_GIL);
    if (share_of_run(summary, found.ns) >= VP_NOTABLE_SHARE)
        vp_add_finding(
            summary, "gil", 1 + share_of_run(summary, found.ns) / 2, found.ns,
            vp_share_of(found.ns, found.life_ns),
            vp_say(summary, "%s waiting for the GIL.%s", say_affected_threads(summary, found),
                   say_holder(summary, VP_STATE_GIL, 0, summary->state_ns[VP_STATE_GIL])));
}

void vp_notice_cpu_shortage(vp_summary *summary) {
    affected_threads found = find_affected_threads(summary, VP_STATE_RUNNABLE);
    double share = vp_share_of(found.ns, found.life_ns);
    if (share >= CPU_SHORTAGE_SHARE && share_of_run(summary, found.ns) >= CPU_SHORTAGE_SHARE)
        vp_add_finding(summary, "cpu_shortage", 0.02, found.ns, share,
                       vp_say(summary, "%s ready to run, with no CPU free.",
                              say_affected_threads(summary, found)));
}

void vp_notice_stops(vp_summary *summary) {
    affected_threads found = find_affected_threads(summary, VP_STATE_STOPPED);
    if (share_of_run(summary, found.ns) >= VP_NOTABLE_SHARE)
        vp_add_finding(summary, "stopped", 1 + share_of_run(summary, found.ns) / 2, found.ns,
                       vp_share_of(found.ns, found.life_ns),
                       vp_say(summary, "%s stopped, by a signal or a debugger.",
                              say_affected_threads(summary, found)));
}

/* The longest wait that has this reason and is not idle; NULL unless it is notable. */
static const vp_wait *longest_wait(const vp_summary *summary, vp_wait_reason reason) {
    for (size_t i = 0; i < summary->waits.count; i++) {
        const vp_wait *wait = &summary->waits.items[i];
        if (wait->reason == reason && wait->idle == (reason == VP_WAIT_NO_WORK) &&
            (wait->state == VP_STATE_LOCK || wait->state == VP_STATE_BLOCKED))
            return share_of_run(summary, wait->ns) >= VP_NOTABLE_SHARE ? wait : NULL;
    }
    return NULL;
}

static const char *say_waiters(vp_summary *summary, const vp_wait *wait) {
    return say_affected_threads(
        summary, (affected_threads){wait->threads, wait->thread, wait->ns, wait->threads_ns});
}

void vp_notice_lock_contention(vp_summary *summary) {
    const vp_wait *wait = longest_wait(summary, VP_WAIT_CONTENDED);
    if (wait && wait->frame && vp_share_of(wait->ns, wait->threads_ns) >= VP_NOTABLE_SHARE)
        vp_add_finding(summary, "lock", 1 + share_of_run(summary, wait->ns) / 2, wait->ns,
                       vp_share_of(wait->ns, wait->threads_ns),
                       vp_say(summary, "%s waiting for a lock in %s.%s", say_waiters(summary, wait),
                              vp_quote_frame(summary, wait->frame),
                              say_holder(summary, wait->state, wait->frame, wait->ns)));
}

/* That an event loop is idle explains nothing, so this says what its tasks wait for. NULL if there
 * are none. */
static const char *say_awaited(vp_summary *summary) {
    const vp_wait *longest = NULL;
    for (size_t i = summary->waits.count; i--;) {
        const vp_wait *wait = &summary->waits.items[i];
        if (wait->state == VP_STATE_AWAITING &&
            vp_origin_of(vp_frame_function(summary->profile, wait->frame)) == VP_ORIGIN_USER)
            longest = wait;
    }
    if (!longest || share_of_run(summary, longest->ns) < VP_NOTABLE_SHARE)
        return NULL;
    return vp_say(
        summary, "Its tasks spent %s of their waiting (%s) in %s.",
        vp_say_share(summary, vp_share_of(longest->ns, summary->state_ns[VP_STATE_AWAITING])),
        vp_say_time(summary, longest->ns), vp_quote_frame(summary, longest->frame));
}

void vp_notice_waiting(vp_summary *summary) {
    static const char *const doing[] = {[VP_WAIT_EXTERNAL] = "blocked in",
                                        [VP_WAIT_JOINING] =
                                            "waiting for another thread or process in",
                                        [VP_WAIT_NO_WORK] = "idle, with no work to do, under"};
    bool mostly = vp_mostly_waits(summary) && !summary->trust.filtered;
    const vp_wait *wait = longest_wait(summary, VP_WAIT_EXTERNAL);
    for (vp_wait_reason reason = VP_WAIT_JOINING; mostly && reason <= VP_WAIT_NO_WORK; reason++) {
        const vp_wait *other = longest_wait(summary, reason);
        if (other && (!wait || (share_of_run(summary, wait->ns) < 0.3 && other->ns > wait->ns)))
            wait = other;
    }
    if (!mostly && (!wait || share_of_run(summary, wait->ns) < VP_LARGE_SHARE))
        return;
    uint64_t cpu_ns = summary->state_ns[VP_STATE_RUNNING];
    const char *text =
        !mostly ? ""
                : vp_say(summary, "The program mostly waits: it used %s of CPU time in %s.",
                         vp_say_time(summary, cpu_ns), vp_say_time(summary, summary->wall_ns));
    const char *awaited = wait && wait->reason == VP_WAIT_NO_WORK ? say_awaited(summary) : NULL;
    if (awaited)
        text = vp_say(summary, "%s %s", text, awaited);
    if (!wait || !wait->frame || awaited) {
        if (mostly)
            vp_add_finding(summary, "waiting", 0.99, summary->wall_ns - cpu_ns,
                           1 - share_of_run(summary, cpu_ns), text);
        return;
    }
    vp_add_finding(summary, "waiting", mostly ? 0.99 : share_of_run(summary, wait->ns) * 0.9,
                   wait->ns, vp_share_of(wait->ns, wait->threads_ns),
                   vp_say(summary, "%s%s%s %s %s.", text, mostly ? " " : "",
                          say_waiters(summary, wait), doing[wait->reason],
                          vp_quote_frame(summary, wait->frame)));
    vp_locate_finding(summary, wait->frame, VP_ASLEEP);
}
