#include "collector/delays.h"

#include "collector/collector.h"
#include "collector/steps.h"
#include "collector/timed_waits.h"
#include "collector/waits.h"

/* A thread that is pushed aside leaves a gap between its samples. So one of the gaps since the last
 * poll is drawn, in proportion to the square of its length, and then the sample on either side. */
static void note_gap(vp_delays *delays, uint64_t end_ns, const vp_sample *after) {
    uint64_t gap_ns = end_ns - VP_MIN(delays->known_until_ns, end_ns), random = vp_hash(end_ns);
    const vp_sample *side =
        after && (random & 1 || !delays->before_gap.stack) ? after : &delays->before_gap;
    if (!side->stack || !delays->known_until_ns)
        return;
    double chance = (double)gap_ns * (double)gap_ns;
    delays->chances += chance;
    if ((double)(random >> 32) * delays->chances < chance * (double)UINT32_MAX) {
        delays->drawn = *side;
        delays->drawn.time_ns = end_ns;
    }
}

void vp_delay_note_sample(vp_tracked_thread *thread, vp_sample sample) {
    vp_delays *delays = &thread->delays;
    note_gap(delays, sample.time_ns, &sample);
    delays->before_gap = sample;
    delays->known_until_ns = VP_MAX(delays->known_until_ns, sample.time_ns);
}

void vp_delay_note_wait(vp_tracked_thread *thread, uint64_t began_ns, vp_sample wait) {
    vp_delays *delays = &thread->delays;
    note_gap(delays, began_ns, NULL);
    delays->before_gap.stack = 0;
    delays->latest_wait = wait;
    delays->known_until_ns = VP_MAX(delays->known_until_ns, wait.time_ns);
}

/* A draw of whether the thread lacked a CPU in a call, as it woke or woke another, or was pushed
 * aside by a tick. The counts are dear to read, so they are of the last tenth of a second or more.
 */
static bool draws_call(vp_tracked_process *process, vp_tracked_thread *thread, uint64_t now_ns) {
    /* The scheduler favours a thread that wakes, so the other sort of delay is some times longer.
     */
    enum { LONGER = 8 };
    vp_turns *turns = &thread->delays.turns;
    if (now_ns >= turns->read_ns + 100 * VP_MILLISECOND) {
        vp_switches total =
            process->target->methods->thread_switches(process->target, &thread->reach);
        uint64_t sleeps = total.sleeps - turns->total.sleeps;
        uint64_t preemptions = total.preemptions - turns->total.preemptions;
        uint64_t ticks =
            (thread->cpu_ns - turns->cpu_ns) / VP_MAX(process->target->clock.tick_ns, 1);
        uint64_t at_ticks = VP_MIN(preemptions, ticks + 1);
        uint64_t in_calls = sleeps ? preemptions - at_ticks : 0;
        /* A wait that the thread reports includes its delay in waking. */
        in_calls += vp_reports_waits(thread, now_ns) ? sleeps && !preemptions : sleeps;
        *turns = (vp_turns){total, now_ns, thread->cpu_ns, in_calls, at_ticks};
    }
    return turns->in_calls &&
           vp_hash(now_ns) % (turns->in_calls + LONGER * turns->at_ticks) < turns->in_calls;
}

/* Its stack is 0 if nothing is known of the thread yet. */
static vp_sample choose_place(vp_tracked_process *process, vp_tracked_thread *thread,
                              uint64_t now_ns, bool just_woke) {
    vp_delays *delays = &thread->delays;
    note_gap(delays, vp_is_in_call(&thread->timed.call) ? thread->timed.call.began_ns : now_ns,
             NULL);
    vp_sample place = delays->drawn;
    if (delays->latest_wait.stack &&
        (just_woke || !place.stack || draws_call(process, thread, now_ns))) {
        place = delays->latest_wait;
        place.time_ns = now_ns;
    }
    return (vp_sample){place.time_ns > thread->seen_ns ? place.time_ns : now_ns,
                       .stack = place.stack, .labels = place.labels, .request = place.request,
                       .state = VP_STATE_RUNNABLE};
}

/* The waits that a thread reports include its time without a CPU in those calls, and the call that
 * it is in has yet to be reported. */
static int64_t unexplained_ns(const vp_tracked_process *process, const vp_tracked_thread *thread,
                              uint64_t now_ns) {
    const vp_timed_waits *timed = &thread->timed;
    if (!vp_reports_waits(thread, now_ns) && !vp_is_in_call(&timed->call))
        return thread->off_ns + VP_MAX(thread->unseen_ns, 0);
    uint64_t call_ns = VP_MIN(VP_MAX(timed->call.began_ns, timed->written_until_ns), now_ns);
    return thread->off_ns + thread->unseen_ns -
           (int64_t)(vp_is_in_call(&timed->call) ? now_ns - call_ns
                                                 : process->target->cpu_lag_ns / 2);
}

void vp_delay_charge(vp_tracked_process *process, vp_tracked_thread *thread, uint64_t now_ns,
                     bool just_woke) {
    const uint64_t most_kept_ns = 100 * VP_MILLISECOND;
    vp_delays *delays = &thread->delays;
    uint64_t total_ns = process->target->methods->thread_delay_ns(process->target, &thread->reach);
    uint64_t new_ns = total_ns - VP_MIN(delays->counted_ns, total_ns);
    int64_t ns = VP_MIN((int64_t)new_ns, unexplained_ns(process, thread, now_ns));
    vp_sample delay =
        ns >= VP_NOTICEABLE_NS ? choose_place(process, thread, now_ns, just_woke) : (vp_sample){0};
    delay.weight_ns = delay.stack ? (uint64_t)ns : 0;
    delays->chances = 0;
    if (vp_reports_waits(thread, now_ns))
        delays->in_calls_ns = VP_MIN(delays->in_calls_ns + new_ns - delay.weight_ns, most_kept_ns);
    else if (!delay.weight_ns)
        return;
    delays->counted_ns += new_ns;
    /* A thread that waits for the GIL wakes every few milliseconds, only to wait on. */
    if (!delay.weight_ns || (just_woke && thread->wait.state == VP_STATE_GIL))
        return;
    vp_wait_spend(thread, delay.weight_ns);
    vp_step_delayed(process, thread, delay);
}
