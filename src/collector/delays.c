#include "collector/delays.h"

#include "collector/collector.h"
#include "collector/steps.h"
#include "collector/timed_waits.h"
#include "collector/waits.h"

/* A thread that is pushed aside leaves a gap between its samples, longer than the CPU time that one
 * stands for. It was stopped near the sample on either side. */
static void note_gap(vp_delays *delays, uint64_t end_ns, const vp_sample *after) {
    uint64_t gap_ns = end_ns - VP_MIN(delays->known_until_ns, end_ns);
    const vp_sample *side =
        after && (vp_hash(end_ns) & 1 || !delays->before_gap.stack) ? after : &delays->before_gap;
    uint64_t ran_ns = (after ? after : side)->weight_ns;
    if (!side->stack || !delays->known_until_ns ||
        gap_ns < ran_ns + VP_MAX(ran_ns / 4, (uint64_t)VP_NOTICEABLE_NS))
        return;
    vp_sample gap = *side;
    gap.time_ns = end_ns;
    gap.weight_ns = gap_ns - ran_ns;
    (void)vp_array_push(&delays->gaps, gap);
}

void vp_delay_note_sample(vp_tracked_thread *thread, vp_sample sample) {
    vp_delays *delays = &thread->delays;
    note_gap(delays, sample.time_ns, &sample);
    delays->before_gap = delays->latest_run = sample;
    delays->known_until_ns = VP_MAX(delays->known_until_ns, sample.time_ns);
}

void vp_delay_note_wait(vp_tracked_thread *thread, uint64_t began_ns, vp_sample wait) {
    vp_delays *delays = &thread->delays;
    note_gap(delays, began_ns, NULL);
    delays->before_gap.stack = 0;
    delays->latest_wait = wait;
    delays->known_until_ns = VP_MAX(delays->known_until_ns, wait.time_ns);
}

void vp_delay_note_waking(vp_tracked_thread *thread, vp_sample sample) {
    thread->delays.latest_waking = sample;
}

/* Where delays in calls go. Such a sighting is a fair draw of them, as the latest wait is not. */
static const vp_sample *latest_call(const vp_delays *delays, uint64_t now_ns, bool just_woke) {
    const uint64_t recent_ns = 250 * VP_MILLISECOND;
    return delays->latest_waking.stack && !just_woke &&
                   now_ns < delays->latest_waking.time_ns + recent_ns
               ? &delays->latest_waking
               : &delays->latest_wait;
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
        in_calls += vp_reports_waits(thread, now_ns) ? 0 : sleeps;
        *turns = (vp_turns){total, now_ns, thread->cpu_ns, in_calls, at_ticks};
    }
    return turns->in_calls &&
           vp_hash(now_ns) % (turns->in_calls + LONGER * turns->at_ticks) < turns->in_calls;
}

static void write_delay(vp_tracked_process *process, vp_tracked_thread *thread,
                        const vp_sample *place, uint64_t time_ns, uint64_t ns) {
    if (ns)
        vp_step_delayed(process, thread,
                        (vp_sample){time_ns, ns, .stack = place->stack, .labels = place->labels,
                                    .request = place->request, .state = VP_STATE_RUNNABLE});
}

/* Each gap takes its own length, or its part of the time. What they leave was lost in pieces too
 * short to show. In a thread that does not report its waits, a gap may as well be one of those. */
static void place_delay(vp_tracked_process *process, vp_tracked_thread *thread, uint64_t now_ns,
                        uint64_t ns, bool just_woke) {
    const vp_delays *delays = &thread->delays;
    bool reports = vp_reports_waits(thread, now_ns);
    const vp_sample *call = latest_call(delays, now_ns, just_woke);
    bool is_in_wait =
        call->stack && ((just_woke && !reports) || draws_call(process, thread, now_ns));
    size_t count = is_in_wait && !reports ? 0 : delays->gaps.count;
    uint64_t gaps_ns = 0, left_ns = ns;
    for (size_t i = 0; i < count; i++)
        gaps_ns += delays->gaps.items[i].weight_ns;
    double part = (double)ns / (double)VP_MAX(gaps_ns, ns);
    for (size_t i = 0; i < count; i++) {
        const vp_sample *gap = &delays->gaps.items[i];
        uint64_t gap_ns = VP_MIN(1 + (uint64_t)((double)gap->weight_ns * part), left_ns);
        write_delay(process, thread, gap, gap->time_ns, gap_ns);
        left_ns -= gap_ns;
    }
    write_delay(process, thread,
                is_in_wait || !delays->latest_run.stack ? call : &delays->latest_run, now_ns,
                left_ns);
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
    bool has_place = delays->latest_wait.stack || delays->latest_run.stack;
    uint64_t delay_ns = ns >= VP_NOTICEABLE_NS && has_place ? (uint64_t)ns : 0;
    if (vp_reports_waits(thread, now_ns))
        delays->in_calls_ns = VP_MIN(delays->in_calls_ns + new_ns - delay_ns, most_kept_ns);
    if (delay_ns || vp_reports_waits(thread, now_ns))
        delays->counted_ns += new_ns;
    /* A thread that waits for the GIL wakes every few milliseconds, only to wait on. */
    if (delay_ns && !(just_woke && thread->wait.state == VP_STATE_GIL)) {
        vp_wait_spend(thread, delay_ns);
        place_delay(process, thread, now_ns, delay_ns, just_woke);
    }
}
