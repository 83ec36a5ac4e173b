#include "collector/sleepers.h"

#include "collector/collector.h"
#include "collector/holders.h"
#include "recorder/read_section.h"

static const vp_state STATE_OF_WAIT[] = {[VMPROF_WAIT_OTHER] = VP_STATE_BLOCKED,
                                         [VMPROF_WAIT_GIL] = VP_STATE_GIL,
                                         [VMPROF_WAIT_LOCK] = VP_STATE_LOCK};

bool vp_is_stopped(vp_tracked_process *process, vp_tracked_thread *thread) {
    vp_target *target = process->target;
    if (!process->knows_if_stopped)
        process->is_stopped = target->methods->thread_is_stopped &&
                              target->methods->thread_is_stopped(target, &thread->reach);
    process->knows_if_stopped = true;
    return process->is_stopped;
}

/* The frames are read while the thread is free to wake, and kept only if it did not. */
static vp_sighting send_stack(vp_tracked_process *process, vp_tracked_thread *thread,
                              const vp_sleep *sleep, uint64_t cpu_ns) {
    vp_target *target = process->target;
    vmprof_walk given = {.wait_address = sleep->futex,
                         .asleep = !sleep->outside_call,
                         .wait = sleep->futex ? VMPROF_WAIT_LOCK : VMPROF_WAIT_OTHER};
    vp_cursor cursor;
    if (sleep->context) {
        vp_stack_extent stack = {0};
        vp_cursor_from_signal(&cursor, sleep->context);
        vp_stack_prove(&stack, cursor.sp);
        given.on_thread = true;
        given.stack_low = stack.low;
        given.stack_high = stack.high;
    } else {
        vp_cursor_from_sleep(&cursor, sleep->pc, sleep->sp);
    }
    vp_walk *walk = vp_process_begin_walk(process, thread, given);
    bool whole = vp_walk_thread(walk, sleep->pc ? &cursor : NULL, false);
    /* As in a sequence lock: a weakly ordered CPU could otherwise read frames after the clock. */
    atomic_thread_fence(memory_order_acquire);
    bool woke = !sleep->context && target->methods->thread_cpu_ns(target, &thread->reach) != cpu_ns;
    vp_sighting found = {true, false,
                         STATE_OF_WAIT[(unsigned)walk->given.wait % VP_COUNT(STATE_OF_WAIT)]};
    for (uint32_t i = 0; woke && i < walk->new_code_count; i++)
        vp_walk_forget_code(walk, (const void *)walk->new_codes[i]);
    if (!woke && (sleep->outside_call || process->is_stopped) && vp_is_stopped(process, thread))
        found.state = VP_STATE_STOPPED;
    if (whole && !woke)
        vp_holder_seen(process, thread, walk);
    found.is_sent =
        whole && !woke && vp_send_stack(walk, &(vp_sample_message){.state = (uint16_t)found.state});
    if ((!found.is_sent || thread->brief.weight_ns) && sleep->pc && walk->setup.native)
        vp_modules_find_in(&walk->memory, sleep->pc, &found.call);
    if (!sleep->context && !woke)
        vp_process_set_handle(process, thread, walk->given.thread);
    return found;
}

/* Its frames are read in place, so by the same rules as in an interrupt. */
static vp_sighting send_held_stack(vp_tracked_process *process, vp_tracked_thread *thread,
                                   const vp_sleep *sleep, uint64_t cpu_ns) {
    vp_sighting found = {true, false, VP_STATE_BLOCKED};
    int slot = vp_read_section_try_enter();
    if (slot >= 0) {
        if (!vp_sampling_is_paused(process))
            found = send_stack(process, thread, sleep, cpu_ns);
        vp_read_section_release(slot);
    }
    sleep->release();
    return found;
}

vp_sighting vp_find_asleep(vp_tracked_process *process, vp_tracked_thread *thread,
                           uint64_t cpu_ns) {
    vp_target *target = process->target;
    vp_sleep sleep = {0};
    /* An exact clock that has moved again saves the dearer question. */
    if ((!target->cpu_lag_ns && target->methods->thread_cpu_ns(target, &thread->reach) != cpu_ns) ||
        !target->methods->thread_sleeps(target, &thread->reach, &sleep))
        return (vp_sighting){0};
    /* A first thread that has exited is listed for as long as any other lives. */
    thread->ended = sleep.outside_call && !sleep.sp;
    if (thread->ended)
        return (vp_sighting){0};
    return (sleep.context ? send_held_stack : send_stack)(process, thread, &sleep, cpu_ns);
}
