#include "collector/timed_waits.h"

#include "collector/collector.h"
#include "collector/delays.h"
#include "collector/holders.h"
#include "collector/pacing.h"
#include "collector/sleepers.h"
#include "collector/steps.h"
#include "collector/waits.h"

#define REPORTS_LAST_NS (500 * VP_MILLISECOND)

vp_call_status vp_read_call_status(vp_tracked_process *process, const vp_tracked_thread *thread) {
    vp_memory_source *source = process->target->source;
    uintptr_t offset = (uintptr_t)process->target->shared.header->call_status_offset;
    vp_call_status status;
    return source && offset && thread->handle &&
                   source->copy(source, &status, thread->handle + offset, sizeof status)
               ? status
               : (vp_call_status){0};
}

bool vp_reports_waits(const vp_tracked_thread *thread, uint64_t now_ns) {
    return thread->timed.reported_ns && now_ns < thread->timed.reported_ns + REPORTS_LAST_NS;
}

/* Native frames are left out, since a poll sees those inside the call too. There is only one GIL.
 */
static uint64_t site_of(const vp_sample_message *message) {
    uint64_t site = 1;
    for (uint32_t i = 0; message->state != VP_STATE_GIL && i < message->depth; i++)
        if (vp_raw_kind_of(message->frames[i]) == VP_RAW_VM)
            site = vp_hash(site + (uint32_t)message->frames[i]);
    return site;
}

void vp_timed_wait_found(vp_tracked_thread *thread, const vp_sample_message *message) {
    thread->timed.site = site_of(message);
}

void vp_timed_wait_charge(vp_tracked_thread *thread, uint64_t end_ns) {
    vp_timed_waits *timed = &thread->timed;
    vp_sample *wait = &thread->wait;
    uint64_t from_ns = VP_MAX(timed->call.began_ns, timed->written_until_ns);
    if (end_ns <= from_ns || end_ns - timed->call.began_ns < timed->call.period_ns)
        return;
    /* A call that copies much has spent part of its time on a CPU. */
    int64_t most_ns = VP_MAX(thread->off_ns + thread->unseen_ns, 0) +
                      (int64_t)(timed->call.period_ns + end_ns - VP_MIN(thread->seen_ns, end_ns));
    uint64_t ns = VP_MIN(end_ns - from_ns, (uint64_t)most_ns);
    wait->weight_ns += ns;
    wait->is_timed = true;
    wait->time_ns = timed->written_until_ns = end_ns;
    thread->step.asleep_since_ns = VP_MIN(thread->step.asleep_since_ns, timed->call.began_ns);
    thread->step.asleep_until_ns = end_ns;
    vp_wait_spend(thread, ns);
}

/* Polls have written all but its end. */
static void finish_long_wait(vp_tracked_process *process, vp_tracked_thread *thread,
                             vp_sample wait) {
    uint64_t ns = wait.time_ns - VP_MIN(thread->timed.written_until_ns, wait.time_ns);
    ns = VP_MIN(ns, wait.weight_ns);
    thread->wait.weight_ns += ns;
    thread->wait.is_timed = true;
    thread->step.asleep_until_ns = thread->wait.time_ns = wait.time_ns;
    thread->timed.unspent_ns += ns;
    thread->waiting = false;
    vp_wait_write(process, thread);
}

/* A thread cannot tell how long it then waited for a CPU. The OS tells us the total, later. */
static void split_off_delay(vp_tracked_process *process, vp_tracked_thread *thread,
                            vp_sample *wait) {
    vp_sample delay = *wait;
    bool only_delayed = wait->state == VP_STATE_RUNNABLE;
    delay.weight_ns = only_delayed ? wait->weight_ns
                                   : VP_MIN(thread->delays.in_calls_ns, wait->weight_ns * 3 / 4);
    thread->delays.in_calls_ns -= VP_MIN(delay.weight_ns, thread->delays.in_calls_ns);
    /* A thread that waits for the GIL wakes every few milliseconds, only to wait on. */
    if (!delay.weight_ns || wait->state == VP_STATE_GIL)
        return;
    delay.state = VP_STATE_RUNNABLE;
    wait->weight_ns -= delay.weight_ns;
    wait->time_ns -= delay.weight_ns;
    vp_stream_sample(process, thread, delay);
}

void vp_timed_wait_ended(vp_tracked_process *process, vp_tracked_thread *thread,
                         const vp_sample_message *message, vp_sample wait) {
    vp_timed_waits *timed = &thread->timed;
    vp_process_set_handle(process, thread, (uintptr_t)message->holder);
    if (!thread->watched || vp_sampling_is_paused(process))
        return;
    process->timed_waits++;
    timed->reported_ns = wait.time_ns;
    vp_delay_note_wait(thread, message->began_ns, wait);
    vp_pacing_note_wake(process, thread, wait.time_ns);
    thread->waiting &= message->began_ns != timed->call.began_ns;
    if (timed->written_until_ns > message->began_ns && thread->wait.stack) {
        finish_long_wait(process, thread, wait);
        timed->written_until_ns = VP_MAX(timed->written_until_ns, wait.time_ns);
        return;
    }
    /* The profile may have been rotated during the call. */
    uint64_t from_ns = VP_MAX(timed->written_until_ns, process->output.start_ns);
    if (from_ns > message->began_ns)
        wait.weight_ns = VP_MIN(wait.weight_ns, wait.time_ns - VP_MIN(from_ns, wait.time_ns));
    timed->written_until_ns = VP_MAX(timed->written_until_ns, wait.time_ns);
    timed->unspent_ns += wait.weight_ns;
    wait.state = (vp_state)message->state;
    /* A wait that stands for others too weighs more than it lasted. */
    wait.is_timed = wait.weight_ns <= message->time_ns - message->began_ns;
    split_off_delay(process, thread, &wait);
    /* Whoever held the lock has let go by now, so we go by what polls last found in this place. */
    if (wait.state == VP_STATE_GIL || wait.state == VP_STATE_LOCK)
        vp_holder_recall(process, thread, site_of(message), &wait);
    if (wait.weight_ns)
        vp_step_write_timed_wait(process, thread, message, wait);
}

void vp_timed_waits_adjust(vp_tracked_process *process, uint64_t now_ns) {
    enum { SAMPLES_A_PERIOD = 2, FASTEST_GROWTH = 8 };
    const vp_collector *collector = process->collector;
    _Atomic uint64_t *published = &process->target->shared.header->wait_period_ns;
    uint64_t passed_ns = now_ns - process->waits_adjusted_ns;
    if (passed_ns < 30 * VP_MILLISECOND)
        return;
    uint64_t least_ns = VP_MAX(vp_wanted_period_ns(collector), VP_SHORTEST_WAIT_PERIOD_NS);
    uint64_t allowed = 1 + SAMPLES_A_PERIOD * passed_ns / least_ns;
    uint64_t period_ns = VP_MAX(process->wait_period_ns, least_ns);
    if (process->timed_waits > allowed)
        period_ns *= VP_MIN(1 + process->timed_waits / allowed, (uint64_t)FASTEST_GROWTH);
    else if (process->timed_waits < allowed / 2)
        period_ns = VP_MAX(period_ns / 2, least_ns);
    process->wait_period_ns = VP_MIN(period_ns, VP_SECOND);
    atomic_store(published, process->wait_period_ns);
    process->waits_adjusted_ns = now_ns;
    process->timed_waits = 0;
}
