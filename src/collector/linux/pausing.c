#include "collector/linux/pausing.h"

#include <sched.h>

#include "collector/perf_clocks.h"
#include "collector/timed_waits.h"
#include "platform/linux/pause.h"
#include "platform/system.h"
#include "recorder/linux/interrupt.h"

/* A thread that is on a CPU pauses well within this. If we slept meanwhile, it would have to wait
 * several times as long for us to wake. */
#define PROMPT_PAUSE_NS (60 * VP_MICROSECOND)
#define LOADING_NS (3 * VP_MILLISECOND)

static uint64_t owed_ns(const vp_tracked_thread *thread) {
    return thread->cpu_ns - VP_MIN(thread->accounted_ns, thread->cpu_ns);
}

/* Samples are as likely at any moment that a thread runs, so they should weigh the same: all the
 * time since the last one would favour what comes late after a wait. A weight departs from the
 * interval only to keep the thread's total close to its clock. */
static int64_t next_weight_ns(const vp_collector *collector, const vp_tracked_thread *thread) {
    enum { PAUSES_FOR_A_PERIOD = 12, MOST_PERIODS = 4 };
    int64_t leeway_ns =
        (int64_t)(collector->period_ns *
                  VP_MIN(thread->pauses, (uint32_t)(MOST_PERIODS * PAUSES_FOR_A_PERIOD)) /
                  PAUSES_FOR_A_PERIOD);
    int64_t balance_ns = (int64_t)(thread->cpu_ns - thread->accounted_ns);
    int64_t usual_ns = (int64_t)VP_MAX(collector->interval_ns, collector->period_ns);
    return VP_MIN(VP_MAX(usual_ns, balance_ns - leeway_ns), balance_ns + leeway_ns);
}

/* The time of the threads that came and went without a sample. The first samples of new threads are
 * a fair draw from it, so they stand for it. */
static uint64_t take_short_lives(vp_tracked_process *process) {
    enum { MOST_PERIODS = 16 };
    uint64_t known_ns = process->output.start_cpu_ns + process->output.sampled_ns;
    for (int reason = 0; reason < VP_LOST_REASONS; reason++)
        known_ns += process->target->shared.header->lost_ns[reason];
    for (size_t i = 0; i < process->threads.count; i++)
        known_ns += process->threads.items[i]->gone ? 0 : owed_ns(process->threads.items[i]);
    uint64_t cpu_ns = process->target->methods->cpu_ns(process->target);
    known_ns += process->target->cpu_lag_ns;
    return VP_MIN(cpu_ns - VP_MIN(known_ns, cpu_ns), MOST_PERIODS * process->collector->period_ns);
}

static uint64_t delay_ns(vp_tracked_process *process, vp_tracked_thread *thread) {
    return process->target->methods->thread_delay_ns(process->target, &thread->reach);
}

/* A thread that has been woken, or has just been made, counts as running while it waits for a CPU.
 * A sample would charge that call with time that it used elsewhere. */
static bool was_only_waking(vp_tracked_process *process, vp_tracked_thread *thread,
                            const vp_paused_thread *paused) {
    if (!paused->may_have_waited || process->collector->is_snapshot)
        return false;
    /* If it has waited for about as long as our pass has lasted, it was we who took its CPU. */
    uint64_t waited_ns = delay_ns(process, thread) - thread->pause_delay_ns;
    uint64_t pass_ns = vp_monotonic_ns() - process->collector->passed_ns;
    return waited_ns && (waited_ns < pass_ns * 2 / 3 || waited_ns > pass_ns + PROMPT_PAUSE_NS);
}

static void sample(vp_tracked_process *process, vp_tracked_thread *thread,
                   const vp_paused_thread *paused) {
    bool was_waking = was_only_waking(process, thread, paused);
    vp_cursor cursor;
    vp_cursor_from_signal(&cursor, &paused->context);
    vp_walk *walk = vp_process_begin_walk(process, thread, (vmprof_walk){0});
    bool whole = vp_walk_thread(walk, &cursor, true);
    /* Once it runs again, it may put other code at the addresses that we have found. */
    uint64_t time_ns = vp_monotonic_ns();
    vp_pause_resume(paused);
    if (was_waking) {
        if (whole)
            vp_send_stack(walk,
                          &(vp_sample_message){.time_ns = time_ns, .state = VP_STATE_RUNNABLE});
        vp_process_drain(process);
        return;
    }
    uint64_t own_ns = (uint64_t)VP_MAX(next_weight_ns(process->collector, thread), 1);
    if (!whole) {
        vp_lost_reason reason = walk->overflowed ? VP_LOST_OVERFLOW : VP_LOST_HALF_BUILT;
        process->target->shared.header->lost_ns[reason] += own_ns;
        thread->accounted_ns += own_ns;
        return;
    }
    vp_process_set_handle(process, thread, walk->given.thread);
    vp_sample_message message = {
        .time_ns = time_ns, .weight_ns = own_ns + (thread->stack ? 0 : take_short_lives(process))};
    if (vp_send_stack(walk, &message)) {
        thread->accounted_ns += own_ns;
        thread->pauses++;
    }
    /* The collector's ring is shared by all its processes. */
    vp_process_drain(process);
}

/* A thread that was slow to pause was either in a long call, or waiting for a CPU. */
static void interrupt(vp_tracked_process *process, vp_tracked_thread *thread,
                      const vp_paused_thread *paused) {
    const uint64_t slow_ns = 400 * VP_MICROSECOND;
    vp_target *target = process->target;
    uint64_t passed_ns = vp_monotonic_ns() - thread->pause_ns;
    uint64_t periods = !was_only_waking(process, thread, paused);
    if (passed_ns > slow_ns) {
        uint64_t cpu_ns = target->methods->thread_cpu_ns(target, &thread->reach);
        periods =
            delay_ns(process, thread) == thread->pause_delay_ns
                ? 1 + (cpu_ns - VP_MIN(thread->cpu_ns, cpu_ns)) / process->collector->period_ns
                : 0;
    }
    /* Even one that takes no sample tells the thread that a write may have been cut short. */
    periods *= thread->perf.is_on;
    vp_pause_signal(paused, target->outer_pid, atomic_load(&target->shared.header->signal),
                    VP_TIMER_MARK << 32 | (uint32_t)periods);
    vp_pause_resume(paused);
}

static bool sample_one(vp_collector *collector) {
    vp_paused_thread paused;
    if (!vp_pause_take(&paused))
        return false;
    for (size_t i = 0; i < collector->processes.count; i++) {
        vp_tracked_process *process = collector->processes.items[i];
        for (size_t k = 0; k < process->threads.count; k++) {
            vp_tracked_thread *thread = process->threads.items[k];
            if (!thread->is_pausing || thread->reach.outer_id != paused.tid)
                continue;
            thread->is_pausing = false;
            if (!paused.has_ended)
                (process->target->has_recorder ? interrupt : sample)(process, thread, &paused);
            return true;
        }
    }
    if (!paused.has_ended)
        vp_pause_resume(&paused);
    return true;
}

void vp_sample_paused_threads(vp_collector *collector) {
    while (vp_pause_is_pending() && sample_one(collector)) {
    }
}

static bool is_due(const vp_tracked_process *process, const vp_tracked_thread *thread) {
    if (thread->gone || thread->ended || thread->waiting || thread->is_pausing)
        return false;
    const vp_collector *collector = process->collector;
    /* The first sample describes the process, so a new one gets the time to load its VM. */
    if (!process->output.id && !process->target->vm && !collector->is_snapshot &&
        owed_ns(thread) < LOADING_NS)
        return false;
    /* A new thread may not live to see another pass. */
    return !thread->stack || (!collector->is_snapshot && next_weight_ns(collector, thread) >=
                                                             (int64_t)collector->period_ns / 2);
}

/* A pause would wake a thread that has gone to sleep since it was polled. */
static bool still_runs(vp_target *target, vp_tracked_thread *thread) {
    const uint64_t fresh_ns = 20 * VP_MICROSECOND;
    vp_sleep sleep;
    return (thread->watched && vp_monotonic_ns() - thread->seen_ns < fresh_ns) ||
           !target->methods->thread_sleeps(target, &thread->reach, &sleep);
}

static bool pause_thread(vp_tracked_process *process, vp_tracked_thread *thread) {
    thread->is_pausing = vp_pause_request(thread->reach.outer_id);
    if (!thread->is_pausing)
        return false;
    thread->pause_ns = vp_monotonic_ns();
    while (thread->is_pausing && vp_monotonic_ns() < thread->pause_ns + PROMPT_PAUSE_NS)
        if (!sample_one(process->collector))
            sched_yield();
    return true;
}

void vp_pause_running_threads(vp_tracked_process *process) {
    /* Whatever is slow about the first walk is done before a thread has to wait for it. */
    vp_process_begin_walk(process, NULL, (vmprof_walk){0});
    vp_process_drain(process);
    for (size_t i = 0; i < process->threads.count; i++) {
        vp_tracked_thread *thread = process->threads.items[i];
        if (!is_due(process, thread) || !still_runs(process->target, thread))
            continue;
        thread->pause_delay_ns = delay_ns(process, thread);
        pause_thread(process, thread);
    }
}

void vp_interrupt_paced_threads(vp_tracked_process *process) {
    vp_target *target = process->target;
    process->has_paused_threads = false;
    for (size_t i = 0; process->perf_clocks && i < process->threads.count; i++) {
        vp_tracked_thread *thread = process->threads.items[i];
        if (thread->seen_ns > thread->pacing.until_ns)
            vp_perf_stop(process, thread);
        if (!thread->perf.is_on || thread->gone)
            continue;
        process->has_paused_threads = true;
        if (thread->is_pausing)
            continue;
        vp_sleep sleep;
        thread->pause_delay_ns = delay_ns(process, thread);
        /* It may have a debugger, or have become another user. The tick then takes over again. */
        if (!target->methods->thread_sleeps(target, &thread->reach, &sleep) &&
            (vp_read_call_status(process, thread).must_not_pause || !pause_thread(process, thread)))
            vp_perf_stop(process, thread);
    }
}
