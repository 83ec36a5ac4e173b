#include "collector/linux/pausing.h"

#include <errno.h>
#include <sched.h>

#include "platform/linux/pause.h"
#include "platform/system.h"

/* A thread that is on a CPU pauses well within this. If we slept meanwhile, it would have to wait
 * several times as long for us to wake. */
#define PROMPT_PAUSE_NS (60 * VP_MICROSECOND)

static uint64_t owed_ns(const vp_tracked_thread *thread) {
    return thread->cpu_ns - VP_MIN(thread->accounted_ns, thread->cpu_ns);
}

/* The time of the threads that came and went without a sample. The first samples of new threads are
 * a fair draw from it, so they stand for it. */
static uint64_t take_short_lives(vp_tracked_process *process) {
    enum { MOST_PERIODS = 8 };
    uint64_t known_ns = process->output.start_cpu_ns + process->output.sampled_ns;
    for (size_t i = 0; i < process->threads.count; i++)
        known_ns += process->threads.items[i]->gone ? 0 : owed_ns(process->threads.items[i]);
    uint64_t cpu_ns = process->target->methods->cpu_ns(process->target);
    known_ns += process->target->cpu_lag_ns;
    return VP_MIN(cpu_ns - VP_MIN(known_ns, cpu_ns), MOST_PERIODS * process->collector->period_ns);
}

static void sample(vp_tracked_process *process, vp_tracked_thread *thread,
                   const vp_paused_thread *paused) {
    vp_cursor cursor;
    vp_cursor_from_signal(&cursor, &paused->context);
    vp_walk *walk = vp_process_begin_walk(process, thread, (vmprof_walk){0});
    bool whole = vp_walk_thread(walk, &cursor, true);
    vp_pause_resume(paused);
    if (!whole)
        return;
    vp_process_set_handle(process, thread, walk->given.thread);
    uint64_t weight_ns = owed_ns(thread) + (thread->stack ? 0 : take_short_lives(process));
    vp_sample_message message = {.time_ns = vp_monotonic_ns(), .weight_ns = VP_MAX(weight_ns, 1)};
    if (vp_send_stack(walk, &message))
        thread->accounted_ns = thread->cpu_ns;
    /* The collector's ring is shared by all its processes. */
    vp_process_drain(process);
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
                sample(process, thread, &paused);
            return true;
        }
    }
    if (!paused.has_ended)
        vp_pause_resume(&paused);
    return true;
}

void vp_sample_paused_threads(vp_collector *collector) {
    while (sample_one(collector)) {
    }
}

static bool is_due(const vp_tracked_process *process, const vp_tracked_thread *thread, bool every) {
    if (thread->gone || thread->ended || thread->waiting || thread->is_pausing)
        return false;
    return every ? !thread->stack : owed_ns(thread) >= process->collector->period_ns / 2;
}

void vp_pause_running_threads(vp_tracked_process *process, bool every) {
    vp_target *target = process->target;
    /* Whatever is slow about the first walk is done before a thread has to wait for it. */
    vp_process_begin_walk(process, NULL, (vmprof_walk){0});
    vp_process_drain(process);
    for (size_t i = 0; i < process->threads.count; i++) {
        vp_tracked_thread *thread = process->threads.items[i];
        vp_sleep sleep;
        if (!is_due(process, thread, every) ||
            target->methods->thread_sleeps(target, &thread->reach, &sleep))
            continue;
        thread->is_pausing = vp_pause_request(thread->reach.outer_id);
        for (uint64_t end_ns = vp_monotonic_ns() + PROMPT_PAUSE_NS;
             thread->is_pausing && vp_monotonic_ns() < end_ns;)
            if (!sample_one(process->collector))
                sched_yield();
    }
}
