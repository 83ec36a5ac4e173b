/* Runs in the signal handler. */
/* Takes the sample of a thread that its clock has interrupted. */
#include <errno.h>

#include "platform/system.h"
#include "platform/thread_local.h"
#include "recorder/hooks.h"
#include "recorder/read_section.h"
#include "recorder/recorder.h"
#include "recorder/vms.h"

vp_recorder_state *vp_recorder;
atomic_uint vp_recording_process, vp_pauses;
_Atomic uint64_t vp_wait_period_ns;
atomic_bool vp_copying_is_fatal;

bool vp_is_recording_process(void) {
    unsigned process = atomic_load(&vp_recording_process);
    return process && process == vp_process_id();
}

bool vmprof_is_enabled(void) {
    return atomic_load(&vp_recording_process);
}

vp_walk *vp_borrow_walk(void) {
    for (unsigned i = 0; i < vp_recorder->walk_count; i++)
        if (!(atomic_fetch_or(&vp_recorder->borrowed_walks, 1U << i) >> i & 1))
            return &vp_recorder->walks[i];
    return NULL;
}

void vp_return_walk(const vp_walk *walk) {
    atomic_fetch_and(&vp_recorder->borrowed_walks, ~(1U << (walk - vp_recorder->walks)));
}

/* After a sample, the thread runs for many times what that cost. So however deep the stack, or slow
 * a VM's walker, the program keeps nearly all of its time. */
static uint64_t rest_after(vp_thread_slot *thread, const vp_walk *walk, uint64_t taken_ns) {
    enum { NS_PER_FRAME = 200, TIMES_THE_COST = 10 }; /* a frame costs about 20 ns */
    uint64_t rest_ns = vp_walk_steps(walk) * NS_PER_FRAME;
    if (taken_ns < VP_MAX(rest_ns, vp_recorder->clock.period_ns / 2))
        return rest_ns;
    /* It may only have lost its CPU meanwhile. */
    uint64_t cpu_ns = vp_thread_cpu_ns(thread->clock.tid);
    uint64_t used_ns = cpu_ns - VP_MIN(atomic_load(&thread->clock.read_ns), cpu_ns);
    return VP_MAX(rest_ns, TIMES_THE_COST * VP_MIN(taken_ns, used_ns));
}

/* A signal that was pending for long may name a slot that has since passed to another thread. */
static bool is_calling_thread(vp_thread_slot *thread) {
    uintptr_t handle = vp_thread_handle();
    if (atomic_load_explicit(&thread->handle, memory_order_relaxed) != handle) {
        if (thread->clock.tid != vp_thread_id())
            return false;
        atomic_store(&thread->handle, handle);
    }
    return true;
}

/* 0 if no sample is due. */
static uint64_t weigh(vp_thread_slot *thread, const vp_interrupt *interrupt) {
    vp_charge charge = vp_clock_charge(&thread->clock, interrupt);
    if (charge.lost_ns)
        vp_count_lost(VP_LOST_UNSAMPLED, charge.lost_ns);
    if (!charge.ns)
        return 0;
    if (atomic_load(&vp_pauses)) {
        vp_count_lost(VP_LOST_PAUSED, charge.ns);
        return 0;
    }
    uint64_t weight = thread->carried_ns + charge.ns;
    if (!thread->sampled)
        weight += vp_take_short_lives(
            vp_recorder->shared.header,
            vp_longest_gap_ns(vp_recorder->clock.period_ns, vp_recorder->clock.tick_ns));
    thread->sampled = true;
    thread->carried_ns = weight < thread->rest_ns ? weight : 0;
    return weight - thread->carried_ns;
}

void vp_announce_labels(vmprof_labels labels) {
    const vp_interned *set = labels ? vp_label_set_at(labels) : NULL;
    if (set && !atomic_load(&vp_recorder->announced_labels[labels]) &&
        vp_send_bytes(&vp_recorder->sender.ring, VP_MESSAGE_LABELS, labels, set->bytes, set->size))
        atomic_store(&vp_recorder->announced_labels[labels], true);
}

/* The process may be gone by the time that the collector reads the sample, and so cannot be asked.
 */
static void announce_names(const vp_walk *walk) {
    const vp_frame_buffer *native = &walk->buffers[0];
    uint32_t latest = 0;
    for (uint32_t i = 0; vp_recorder->announce_module && i < native->count; i++) {
        vp_raw_frame frame = native->frames[i].frame;
        if (vp_raw_kind_of(frame) == VP_RAW_NATIVE && vp_raw_owner(frame) != latest) {
            latest = vp_raw_owner(frame);
            vp_recorder->announce_module(latest);
        }
    }
    vp_announce_labels(walk->given.labels);
}

static bool walk_own_thread(vp_walk *walk, vp_thread_slot *thread, vp_cursor *cursor,
                            bool interrupted, vmprof_walk given) {
    vp_stack_prove(&thread->stack, cursor->sp);
    given.thread = atomic_load_explicit(&thread->handle, memory_order_relaxed);
    given.on_thread = true;
    given.wants_name = vp_walk_wants_name(thread->walks++);
    given.stack_low = thread->stack.low;
    given.stack_high = thread->stack.high;
    vp_walk_setup setup = vp_own_walk_setup(true);
    vp_walk_begin(walk, &setup, &given, thread->clock.tid);
    return vp_walk_thread(walk, cursor, interrupted);
}

bool vp_walk_own_thread(vp_walk *walk, vp_thread_slot *thread, vp_cursor *cursor,
                        bool interrupted) {
    bool whole = walk_own_thread(walk, thread, cursor, interrupted, (vmprof_walk){0});
    if (whole)
        announce_names(walk);
    return whole;
}

/* A collector in another process can only leave word, and the next sample acts on it. */
static void follow_periods(vp_shared_header *header) {
    uint64_t period_ns = atomic_load_explicit(&header->period_ns, memory_order_relaxed);
    if (period_ns > vp_recorder->clock.period_ns && period_ns < VP_SECOND) {
        vp_recorder->clock.period_ns = period_ns;
        vp_clocks_set_period(period_ns);
    }
    uint64_t wait_period_ns = atomic_load_explicit(&header->wait_period_ns, memory_order_relaxed);
    uint64_t before_ns = atomic_load_explicit(&vp_wait_period_ns, memory_order_relaxed);
    if (before_ns && wait_period_ns != before_ns && wait_period_ns >= VP_SHORTEST_WAIT_PERIOD_NS)
        atomic_store(&vp_wait_period_ns, VP_MIN(wait_period_ns, VP_SECOND));
}

/* `context` is NULL at a safe point. */
static void take_sample(vp_walk *walk, vp_thread_slot *thread, const void *context,
                        uint64_t weight_ns) {
    vp_sample_message sample = {.time_ns = vp_monotonic_ns(), .weight_ns = weight_ns};
    vp_cursor cursor;
    if (context)
        vp_cursor_from_signal(&cursor, context);
    else
        vp_cursor_from_here(&cursor);
    bool whole = vp_walk_own_thread(walk, thread, &cursor, context != NULL);
    if (!whole || !vp_send_stack(walk, &sample))
        vp_count_lost(whole || walk->overflowed ? VP_LOST_OVERFLOW : VP_LOST_HALF_BUILT, weight_ns);
    thread->rest_ns = rest_after(thread, walk, vp_monotonic_ns() - sample.time_ns);
}

static void send_call(vp_walk *walk, const vp_timed_call *call) {
    /* The innermost frame is ours, and gives its place to the function that has just returned. */
    vp_place place;
    if (walk->buffers[0].count && vp_modules_find(call->function, &place))
        walk->buffers[0].frames[0].frame = vp_raw(VP_RAW_NATIVE, place.module, place.address);
    vp_state state = !call->has_slept                      ? VP_STATE_RUNNABLE
                     : walk->given.wait == VMPROF_WAIT_GIL ? VP_STATE_GIL
                     : call->lock                          ? VP_STATE_LOCK
                                                           : VP_STATE_BLOCKED;
    announce_names(walk);
    vp_sample_message sample = {.time_ns = call->ended_ns,
                                .weight_ns = call->wait_ns,
                                .began_ns = call->began_ns,
                                .holder = walk->given.thread,
                                .state = (uint16_t)state};
    if (call->wait_ns)
        vp_send_stack(walk, &sample);
    sample.weight_ns = call->cpu_ns;
    sample.state = VP_STATE_RUNNING;
    if (call->cpu_ns && !vp_send_stack(walk, &sample))
        vp_count_lost(VP_LOST_OVERFLOW, call->cpu_ns);
}

uint64_t vp_sample_call(const vp_timed_call *call) {
    vp_thread_slot *thread = vp_thread_with_id(vp_thread_id());
    if (!thread || !is_calling_thread(thread))
        return 0;
    vp_clock_deduct(&thread->clock, call->cpu_ns);
    if (atomic_load(&vp_pauses)) {
        vp_count_lost(VP_LOST_PAUSED, call->cpu_ns);
        return 0;
    }
    vp_walk *walk = vp_borrow_walk();
    if (!walk) {
        thread->carried_ns += call->cpu_ns;
        return 0;
    }
    follow_periods(vp_recorder->shared.header);
    vp_cursor cursor;
    vp_cursor_from_here(&cursor);
    if (walk_own_thread(walk, thread, &cursor, false,
                        (vmprof_walk){.wait_address = call->lock, .asleep = true}))
        send_call(walk, call);
    else
        vp_count_lost(walk->overflowed ? VP_LOST_OVERFLOW : VP_LOST_HALF_BUILT, call->cpu_ns);
    uint64_t rest_ns = rest_after(thread, walk, 0);
    vp_return_walk(walk);
    return rest_ns;
}

static bool awaits_safe_point(void) {
    vp_walker *walker;
    for (unsigned i = 0; (walker = vp_walker_at(&vp_own_walkers, i)); i++)
        if (walker->methods->request_safe_point && walker->methods->request_safe_point(walker))
            return true;
    return false;
}

/* If no walk is free, the time goes to the thread's next sample. */
static void sample(vp_thread_slot *thread, const void *context, uint64_t weight_ns) {
    vp_walk *walk = vp_borrow_walk();
    if (!walk) {
        thread->carried_ns += weight_ns;
        return;
    }
    take_sample(walk, thread, context, weight_ns);
    vp_return_walk(walk);
}

void vmprof_safe_point(void) {
    int saved_errno = errno;
    vp_read_section section;
    if (!vp_read_section_enter(&section))
        return;
    vp_thread_slot *thread = vp_thread_at(&vp_recorder->threads, *vp_own_deferring_slot());
    uint64_t weight_ns =
        thread && is_calling_thread(thread) ? atomic_exchange(&thread->deferred_ns, 0) : 0;
    if (weight_ns && atomic_load(&vp_pauses))
        vp_count_lost(VP_LOST_PAUSED, weight_ns);
    else if (weight_ns)
        sample(thread, NULL, weight_ns);
    vp_read_section_leave(&section);
    errno = saved_errno;
}

static void follow_collector(vp_shared_header *header) {
    follow_periods(header);
    uint64_t tid = atomic_load_explicit(&header->clockless_tid, memory_order_relaxed);
    if (tid && atomic_compare_exchange_strong(&header->clockless_tid, &tid, 0))
        vp_threads_adopt(tid, false);
}

static void interrupt_thread(vp_thread_slot *thread, vp_interrupt interrupt) {
    vp_clock *clock = &thread->clock;
    vp_thread_status *status = &vp_recorder->shared.threads[clock->token];
    interrupt.perf_is_on =
        atomic_load_explicit(&status->perf_tid, memory_order_relaxed) == clock->tid;
    interrupt.perf_period_ns = atomic_load_explicit(&status->perf_period_ns, memory_order_relaxed);
    uint64_t weight_ns = weigh(thread, &interrupt);
    atomic_store_explicit(&status->accounted_ns, atomic_load(&clock->read_ns),
                          memory_order_relaxed);
    if (weight_ns && awaits_safe_point()) {
        *vp_own_deferring_slot() = clock->token;
        atomic_fetch_add(&thread->deferred_ns, weight_ns);
    } else if (weight_ns) {
        sample(thread, interrupt.context, weight_ns);
    }
    if (!interrupt.from_perf)
        vp_clock_rearm(clock, interrupt.perf_is_on);
}

void vp_on_interrupt(const vp_interrupt *interrupt) {
    int slot = vp_read_section_try_enter();
    if (slot < 0)
        return;
    follow_collector(vp_recorder->shared.header);
    vp_thread_slot *thread = interrupt->from_perf
                                 ? vp_thread_with_id(vp_thread_id())
                                 : vp_thread_at(&vp_recorder->threads, interrupt->token);
    if (thread && is_calling_thread(thread))
        interrupt_thread(thread, *interrupt);
    vp_read_section_release(slot);
}

void vp_on_child_killed(uint32_t pid, int signal) {
    vp_read_section section;
    if (!vp_read_section_enter(&section))
        return;
    vp_child_killed_message message = {
        .pid = pid, .time_ns = vp_monotonic_ns(), .signal = (uint64_t)signal};
    vp_send(&vp_recorder->sender.ring, VP_MESSAGE_CHILD_KILLED, &message, sizeof message);
    vp_read_section_leave(&section);
}
