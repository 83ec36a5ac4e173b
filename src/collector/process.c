#include "collector/process.h"

#include "collector/collector.h"
#include "collector/heap.h"
#include "collector/pacing.h"
#include "collector/perf_clocks.h"
#include "collector/steps.h"
#include "collector/tasks.h"
#include "collector/timed_waits.h"
#include "collector/waits.h"
#include "platform/system.h"
#include "recorder/attach_listener.h"

/* A thread that has not run for this long is polled only when the profile is flushed. */
#define IDLE_NS VP_SECOND
/* This, and the time between flushes, must fit in the quarter second that a kill may cost. */
#define LONGEST_ABSENCE_NS (40 * VP_MILLISECOND)

vp_tracked_process *vp_process_new(vp_collector *collector, vp_target *target) {
    vp_tracked_process *process = calloc(1, sizeof *process);
    if (!process) {
        target->methods->free(target);
        return NULL;
    }
    const vp_shared_header *header = target->shared.header;
    uint64_t now = vp_monotonic_ns();
    process->collector = collector;
    process->target = target;
    process->serial = ++collector->process_count;
    process->pid = header->pid;
    process->parent_pid = header->parent_pid;
    process->reader.ring = target->shared.ring;
    process->interesting_ns = process->alive_ns = now;
    process->output.start_ns = vp_plausible_time(collector, header->start_ns, now);
    process->first_cpu_ns = process->cpu_ns = process->output.start_cpu_ns = header->start_cpu_ns;
    vp_tasks_reset(process);
    vp_heap_open(process);
    return process;
}

static void free_thread(vp_tracked_process *process, vp_tracked_thread *thread) {
    vp_perf_stop(process, thread);
    process->target->methods->release_thread(process->target, &thread->reach);
    if (vp_process_thread(process, thread->reach.tid) == thread)
        vp_map_remove(&process->by_tid, thread->reach.tid);
    if (vp_map_get(&process->by_handle, thread->handle) == (uintptr_t)thread)
        vp_map_remove(&process->by_handle, thread->handle);
    vp_array_free(&thread->step.held);
    vp_array_free(&thread->delays.gaps);
    free(thread);
}

void vp_process_free(vp_tracked_process *process) {
    for (size_t i = 0; i < process->threads.count; i++)
        free_thread(process, process->threads.items[i]);
    vp_array_free(&process->threads);
    vp_map_free(&process->by_tid);
    vp_map_free(&process->by_handle);
    vp_heap_free(process);
    vp_codes_free(&process->codes);
    vp_map_free(&process->unnamed_code);
    vp_intern_free(&process->label_sets);
    vp_intern_free(&process->caveats);
    vp_map_free(&process->announced_labels);
    vp_map_free(&process->output.label_sets);
    vp_map_free(&process->output.causes);
    vp_map_free(&process->lock_readers);
    vp_tasks_reset(process);
    if (process->collector->walked == process)
        process->collector->walked = NULL;
    process->target->methods->free(process->target);
    free(process);
}

vp_tracked_thread *vp_process_thread(vp_tracked_process *process, uint64_t tid) {
    return (vp_tracked_thread *)(uintptr_t)vp_map_get(&process->by_tid, tid);
}

vp_tracked_thread *vp_process_thread_with_handle(vp_tracked_process *process, uintptr_t handle) {
    vp_tracked_thread *thread =
        (vp_tracked_thread *)(uintptr_t)vp_map_get(&process->by_handle, handle);
    return thread && !thread->ended ? thread : NULL;
}

void vp_process_set_handle(vp_tracked_process *process, vp_tracked_thread *thread,
                           uintptr_t handle) {
    if (!handle || thread->handle)
        return;
    thread->handle = handle;
    /* An earlier scan could not tell whose its tasks were. */
    process->tasks.is_counted &= process->target->has_recorder;
    vp_map_put(&process->by_handle, handle, (uintptr_t)thread);
}

vp_tracked_thread *vp_process_add_thread(vp_tracked_process *process, vp_target_thread reach,
                                         uint64_t time_ns, uint64_t cpu_ns) {
    /* Threads that have ended are kept until the end of a pass, beside the living. */
    enum { MOST_THREADS = 4 * VP_MAX_THREADS };
    vp_tracked_thread *thread =
        process->threads.count < MOST_THREADS ? malloc(sizeof *thread) : NULL;
    if (!thread || !vp_array_push(&process->threads, thread)) {
        free(thread);
        return NULL;
    }
    unsigned flags = process->collector->flags;
    *thread = (vp_tracked_thread){.reach = reach,
                                  .watched = !(flags & (VMPROF_NO_WAITS | VMPROF_REAL_TIME)),
                                  .born_ns = time_ns,
                                  .seen_ns = time_ns,
                                  .ran_ns = time_ns,
                                  .cpu_ns = cpu_ns,
                                  .first_cpu_ns = cpu_ns,
                                  .accounted_ns = cpu_ns};
    vp_map_put(&process->by_tid, reach.tid, (uintptr_t)thread);
    return thread;
}

vp_walk *vp_process_begin_walk(vp_tracked_process *process, vp_tracked_thread *thread,
                               vmprof_walk given) {
    vp_collector *collector = process->collector;
    vp_walk_setup setup = process->target->methods->walk_setup(process->target, given.on_thread);
    setup.copies = collector->copies;
    if (thread) {
        given.thread = thread->handle;
        given.wants_name = vp_walk_wants_name(thread->walks++);
    }
    collector->walked = process;
    vp_walk_begin(&collector->walk, &setup, &given, thread ? thread->reach.tid : 0);
    return &collector->walk;
}

void vp_process_keep_up(vp_tracked_process *process) {
    vp_collector *collector = process->collector;
    uint64_t now = vp_monotonic_ns();
    if (now - collector->kept_up_ns < LONGEST_ABSENCE_NS)
        return;
    collector->kept_up_ns = now;
    vp_process_drain(process);
    vp_stream_write_out(&collector->stream);
}

static void refresh_name(vp_tracked_process *process, vp_tracked_thread *thread, uint64_t now,
                         vp_pass_kind kind) {
    if (thread->id && (now >= thread->named_ns || kind == VP_PASS_LAST)) {
        thread->named_ns = now + VP_SECOND;
        vp_stream_rename(process, thread);
    }
}

static void read_accounted(vp_tracked_process *process, vp_tracked_thread *thread) {
    const vp_shared *shared = &process->target->shared;
    if (thread->reach.slot < shared->capacity.threads && !thread->ended) {
        uint64_t accounted_ns = atomic_load(&shared->threads[thread->reach.slot].accounted_ns);
        thread->accounted_ns = VP_MAX(thread->accounted_ns, VP_MIN(accounted_ns, thread->cpu_ns));
    }
}

static bool is_overdue(const vp_tracked_process *process, const vp_tracked_thread *thread) {
    return thread->cpu_ns >
           thread->accounted_ns +
               vp_longest_gap_ns(process->collector->period_ns, process->target->clock.tick_ns);
}

/* The recorder gives it a clock at the next interrupt of any thread, which may be by this one's
 * perf clock. A thread that will announce itself does so before it has used any time to speak of.
 */
static void ask_for_clock(vp_tracked_process *process, const vp_tracked_thread *thread) {
    if (!process->target->source) /* a collector on a thread starts the clocks itself */
        return;
    if (thread->reach.slot == VP_NO_SLOT && thread->cpu_ns >= 2 * VP_MILLISECOND)
        atomic_store(&process->target->shared.header->clockless_tid, thread->reach.tid);
}

/* Returns whether it has both run and waited since the last poll. */
static bool poll_thread(vp_tracked_process *process, vp_tracked_thread *thread, vp_pass_kind kind) {
    vp_target *target = process->target;
    uint64_t cpu_ns = target->methods->thread_cpu_ns(target, &thread->reach);
    uint64_t now = vp_monotonic_ns(), before_ns = thread->cpu_ns;
    thread->gone = !cpu_ns;
    if (thread->gone || thread->ended)
        return false;
    cpu_ns = VP_MAX(cpu_ns, before_ns);
    if (cpu_ns != before_ns) {
        thread->ran_ns = now;
        if (kind != VP_PASS_ACTIVE)
            refresh_name(process, thread, now, kind);
    }
    bool ran_and_waited = vp_wait_poll(process, thread, now, cpu_ns, kind == VP_PASS_LAST);
    thread->seen_ns = now;
    thread->sampled_since_poll_ns = thread->delays.gaps.count = 0;
    thread->cpu_ns = cpu_ns;
    if (cpu_ns != before_ns && target->has_recorder && kind != VP_PASS_LAST) {
        read_accounted(process, thread);
        ask_for_clock(process, thread);
        if (vp_pacing_update(process, thread))
            thread->perf.due_ns = 0;
        vp_perf_tune(process, thread, is_overdue(process, thread));
    }
    return ran_and_waited;
}

static void note_listed(vp_target_thread reach, void *context) {
    vp_tracked_process *process = context;
    vp_tracked_thread *thread = vp_process_thread(process, reach.tid);
    if (thread) {
        thread->reach.outer_id = reach.outer_id;
        return;
    }
    /* Those of the first listing began before we came. */
    vp_target *target = process->target;
    thread = vp_process_add_thread(
        process, reach, process->passed_ns ? process->passed_ns : process->output.start_ns, 0);
    if (thread && !target->has_recorder) {
        /* The listener of a prepared process is no part of the program. */
        target->methods->thread_name(target, &thread->reach, thread->name);
        thread->ended = vp_starts_with(thread->name, VP_LISTENER_PREFIX) ||
                        vp_starts_with(thread->name, VP_LISTENER_THREAD_NAME);
    }
    if (thread && !process->passed_ns) {
        thread->accounted_ns = thread->cpu_ns =
            target->methods->thread_cpu_ns(target, &thread->reach);
        thread->delays.counted_ns = target->methods->thread_delay_ns(target, &thread->reach);
    }
}

/* A thread without a recorder is sampled only if it is polled while it runs. Idle threads are not
 * polled, but that one of them has woken shows as CPU time that the others do not explain. */
static void poll_woken(vp_tracked_process *process, uint64_t now, vp_pass_result *result) {
    const uint64_t noise_ns = 300 * VP_MICROSECOND;
    uint64_t known_ns = 0, before_ns = process->unexplained_ns;
    bool has_idle = false;
    for (size_t i = 0; i < process->threads.count; i++) {
        known_ns += process->threads.items[i]->cpu_ns;
        has_idle |= process->threads.items[i]->seen_ns < now;
    }
    if (!has_idle)
        return;
    process->unexplained_ns = process->target->methods->cpu_ns(process->target) - known_ns;
    if ((int64_t)(process->unexplained_ns - before_ns) < (int64_t)noise_ns)
        return;
    for (size_t i = 0; i < process->threads.count; i++) {
        vp_tracked_thread *thread = process->threads.items[i];
        if (!thread->gone && thread->seen_ns < now)
            result->ran_and_waited |= poll_thread(process, thread, VP_PASS_ACTIVE);
    }
}

void vp_process_poll(vp_tracked_process *process, vp_pass_kind kind, vp_pass_result *result) {
    vp_target *target = process->target;
    uint64_t now = process->collector->kept_up_ns = vp_monotonic_ns();
    process->met_newcomer = false;
    process->holders_reread = 0;
    vp_map_free(&process->lock_readers);
    process->knows_if_stopped = process->is_stopped = false;
    vp_perf_follow(process, false);
    result->drained += vp_process_drain(process);
    if (!process->has_ended && !target->is_opaque) {
        if (kind != VP_PASS_LAST || !process->passed_ns)
            target->methods->find_threads(target, process->threads.count, note_listed, process);
        for (size_t i = 0; i < process->threads.count; i++) {
            vp_tracked_thread *thread = process->threads.items[i];
            if (!thread->gone && (kind != VP_PASS_ACTIVE || thread->ran_ns + IDLE_NS > now)) {
                result->ran_and_waited |= poll_thread(process, thread, kind);
                vp_process_keep_up(process);
            }
        }
        if (!target->has_recorder && kind == VP_PASS_ACTIVE)
            poll_woken(process, now, result);
    }
    process->passed_ns = now;
}

/* A thread that has run long without a sample will get none for that time. */
static void settle(vp_tracked_process *process, vp_tracked_thread *thread) {
    if (thread->ended || !process->target->has_recorder)
        return;
    read_accounted(process, thread);
    if (is_overdue(process, thread)) {
        process->output.unsampled_ns += thread->cpu_ns - thread->accounted_ns;
        thread->accounted_ns = thread->cpu_ns;
    }
}

/* When many threads end together, no new one comes to stand for the time after their last samples.
 * Their own first samples then do. */
static void claim_short_lives(vp_tracked_process *process, vp_tracked_thread *thread) {
    vp_shared_header *header = process->target->shared.header;
    uint64_t tick_ns = process->target->clock.tick_ns;
    vp_sample first = thread->first;
    if (!first.stack || atomic_load(&header->short_lives_ns) < 3 * tick_ns)
        return;
    thread->first.stack = 0;
    first.time_ns = VP_MAX(first.time_ns, thread->seen_ns);
    first.weight_ns = vp_take_short_lives(header, VP_MAX(tick_ns, process->collector->period_ns));
    if (first.weight_ns)
        vp_stream_sample(process, thread, first);
}

static void write_thread(vp_tracked_process *process, vp_tracked_thread *thread,
                         vp_pass_kind kind) {
    bool over = thread->gone || kind == VP_PASS_LAST;
    if (over || kind == VP_PASS_ALL)
        vp_step_release(process, thread);
    if (!thread->ended && (process->has_ended || thread->gone))
        vp_wait_end(process, thread,
                    process->has_ended ? vp_process_end_ns(process)
                                       : (thread->seen_ns + process->passed_ns) / 2,
                    thread->sampled_since_poll_ns);
    vp_wait_charge(process, thread, over, over || kind == VP_PASS_ALL);
    if (over && thread->ended)
        claim_short_lives(process, thread);
    if (over)
        settle(process, thread);
}

void vp_process_write(vp_tracked_process *process, vp_pass_kind kind, vp_pass_result *result) {
    uint64_t start_ns = vp_monotonic_ns();
    if (!process->has_ended) {
        vp_tasks_scan(process, kind);
        vp_stream_memory(process, kind != VP_PASS_ACTIVE);
    }
    result->drained += vp_process_drain(process);
    vp_heap_pass(process, kind);
    vp_timed_waits_adjust(process, start_ns);
    vp_codes_sweep(&process->codes, start_ns);
    if (kind != VP_PASS_ACTIVE)
        vp_tasks_write(process);
    result->exempt_ns += vp_monotonic_ns() - start_ns;

    for (size_t i = 0; i < process->threads.count; i++)
        write_thread(process, process->threads.items[i], kind);
    size_t kept = 0;
    for (size_t i = 0; i < process->threads.count; i++) {
        vp_tracked_thread *thread = process->threads.items[i];
        if (thread->gone || (thread->ended && process->target->is_opaque))
            free_thread(process, thread);
        else
            process->threads.items[kept++] = thread;
    }
    process->threads.count = kept;
}

vp_pass_result vp_process_pass(vp_tracked_process *process, vp_pass_kind kind) {
    vp_pass_result result = {0};
    vp_process_poll(process, kind, &result);
    vp_process_write(process, kind, &result);
    return result;
}
