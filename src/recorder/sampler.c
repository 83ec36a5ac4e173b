/* Runs in the signal handler. */
/* Takes the sample of a thread that its clock has interrupted. */
#include <errno.h>

#include "platform/system.h"
#include "platform/thread_local.h"
#include "recorder/hooks.h"
#include "recorder/read_section.h"
#include "recorder/recording.h"
#include "recorder/vms.h"

vp_recording *vp_shared;
atomic_uint vp_recording_process, vp_pauses;

bool vp_is_recording_process(void) {
    unsigned process = atomic_load(&vp_recording_process);
    return process && process == vp_process_id();
}

bool vmprof_is_enabled(void) {
    return atomic_load(&vp_recording_process);
}

/* After a sample, the thread runs for many times what that cost. So however deep the stack, or slow
 * a VM's walker, the program keeps nearly all of its time. */
static uint64_t rest_after(vp_thread_slot *thread, const vp_walk *walk, uint64_t taken_ns) {
    enum { NS_PER_FRAME = 200, TIMES_THE_COST = 10 };
    uint64_t rest_ns = vp_walk_steps(walk) * NS_PER_FRAME;
    if (taken_ns < VP_MAX(rest_ns, vp_shared->clock.period_ns / 2))
        return rest_ns;
    /* It may only have lost its CPU meanwhile. */
    uint64_t cpu_ns = vp_thread_cpu_ns(thread->tid), read_ns = atomic_load(&thread->clock.read_ns);
    return VP_MAX(rest_ns, TIMES_THE_COST * VP_MIN(taken_ns, cpu_ns - VP_MIN(read_ns, cpu_ns)));
}

/* A signal that was pending for long may name a slot that has since passed to another thread. */
static bool is_calling_thread(vp_thread_slot *thread) {
    uintptr_t handle = vp_thread_handle();
    if (atomic_load_explicit(&thread->handle, memory_order_relaxed) != handle) {
        if (thread->tid != vp_thread_id())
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
    uint64_t weight = thread->carried_ns + charge.ns +
                      (thread->sampled ? 0 : vp_take_short_lives(vp_longest_gap_ns()));
    thread->sampled = true;
    thread->carried_ns = weight < thread->rest_ns ? weight : 0;
    return weight - thread->carried_ns;
}

/* `context` is NULL at a safe point. */
static void take_sample(vp_walk *walk, vp_thread_slot *thread, const void *context,
                        uint64_t weight_ns) {
    uint64_t now = vp_monotonic_ns();
    vp_cursor cursor;
    if (context)
        vp_cursor_from_signal(&cursor, context);
    else
        vp_cursor_from_here(&cursor);
    vp_stack_prove(&thread->stack, cursor.sp);
    vmprof_walk given = {.thread = atomic_load_explicit(&thread->handle, memory_order_relaxed),
                         .on_thread = true,
                         .wants_name = vp_thread_wants_name(thread),
                         .stack_low = thread->stack.low,
                         .stack_high = thread->stack.high};
    vp_begin_walk(walk, &given, thread);
    bool whole = vp_walk_thread(walk, &cursor, context != NULL);
    vp_lost_reason reason = whole || walk->overflowed ? VP_LOST_OVERFLOW : VP_LOST_HALF_BUILT;
    vp_sample_message *sample = whole ? vp_walk_send(walk) : NULL;
    thread->rest_ns = rest_after(thread, walk, vp_monotonic_ns() - now);
    if (!sample) {
        vp_count_lost(reason, weight_ns);
        return;
    }
    sample->time_ns = now;
    sample->weight_ns = weight_ns;
    sample->thread = thread->clock.token;
    sample->state = VP_STATE_RUNNING;
}

static bool awaits_safe_point(void) {
    vp_walker *vm;
    for (unsigned i = 0; (vm = vp_walker_at(&vp_own_walkers, i)); i++)
        if (vm->methods->request_safe_point && vm->methods->request_safe_point(vm))
            return true;
    return false;
}

void vmprof_safe_point(void) {
    int saved_errno = errno;
    vp_read_section pass;
    if (!vp_read_section_enter(&pass))
        return;
    vp_thread_slot *thread = vp_thread_at(&vp_shared->threads, *vp_own_deferring_slot());
    uint64_t weight_ns =
        thread && is_calling_thread(thread) ? atomic_exchange(&thread->deferred_ns, 0) : 0;
    if (weight_ns && atomic_load(&vp_pauses))
        vp_count_lost(VP_LOST_PAUSED, weight_ns);
    else if (weight_ns)
        take_sample(&vp_shared->walks[pass.turn], thread, NULL, weight_ns);
    vp_read_section_leave(&pass);
    errno = saved_errno;
}

void vp_on_interrupt(const vp_interrupt *interrupt) {
    /* If the gate is full, the time stays on the thread's ledger. */
    int turn = vp_read_section_try_enter();
    if (turn < 0)
        return;
    vp_thread_slot *thread = vp_thread_at(&vp_shared->threads, interrupt->token);
    if (thread && !atomic_load(&thread->ended) && is_calling_thread(thread)) {
        uint64_t weight_ns = weigh(thread, interrupt);
        if (weight_ns && awaits_safe_point()) {
            *vp_own_deferring_slot() = interrupt->token;
            atomic_fetch_add(&thread->deferred_ns, weight_ns);
        } else if (weight_ns) {
            take_sample(&vp_shared->walks[turn], thread, interrupt->context, weight_ns);
        }
    }
    vp_read_section_release(turn);
}

void vp_on_child_killed(uint32_t pid, int signal) {
    vp_read_section pass;
    if (!vp_read_section_enter(&pass))
        return;
    vp_child_killed_message *message =
        vp_queue_send(&vp_shared->queue, VP_MESSAGE_CHILD_KILLED, sizeof *message);
    if (message)
        message->exit = (vp_exit){pid, vp_monotonic_ns(), VP_ENDING_KILLED, signal};
    vp_read_section_leave(&pass);
}
