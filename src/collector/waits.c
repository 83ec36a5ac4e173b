#include "collector/waits.h"

#include "collector/collector.h"
#include "collector/steps.h"
#include "recorder/read_section.h"

/* Less than this in one poll is the noise of reading two clocks. */
#define NOTICEABLE_NS ((int64_t)(200 * VP_MICROSECOND))

static const vp_state STATE_OF_WAIT[] = {[VMPROF_WAIT_OTHER] = VP_STATE_BLOCKED,
                                         [VMPROF_WAIT_GIL] = VP_STATE_GIL,
                                         [VMPROF_WAIT_LOCK] = VP_STATE_LOCK};

static bool is_paused(const vp_tracked_process *process) {
    return atomic_load(&process->target->shared.header->paused) == 1;
}

/* The frames are read while the thread is free to wake, and kept only if it did not. */
static void send_stack(vp_tracked_process *process, vp_tracked_thread *thread,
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
    if (!sleep->context && target->methods->thread_cpu_ns(target, &thread->reach) != cpu_ns) {
        for (uint32_t i = 0; i < walk->new_code_count; i++)
            vp_walk_forget_code(walk, (const void *)walk->new_codes[i]);
        return;
    }
    if (whole)
        vp_send_stack(
            walk,
            &(vp_sample_message){
                .state =
                    (uint16_t)STATE_OF_WAIT[(unsigned)walk->given.wait % VP_COUNT(STATE_OF_WAIT)]});
    if (!sleep->context)
        vp_process_set_handle(process, thread, walk->given.thread);
}

/* Its frames are read in place, so by the same rules as in an interrupt. */
static void send_stopped_stack(vp_tracked_process *process, vp_tracked_thread *thread,
                               const vp_sleep *sleep, uint64_t cpu_ns) {
    int slot = vp_read_section_try_enter();
    if (slot >= 0) {
        if (!is_paused(process))
            send_stack(process, thread, sleep, cpu_ns);
        vp_read_section_release(slot);
    }
    sleep->release();
}

/* Takes out of the time off a CPU what the thread spent ready to run, and charges that to where it
 * last ran. */
static void charge_delay(vp_tracked_process *process, vp_tracked_thread *thread, uint64_t now_ns,
                         bool hardly_ran) {
    uint64_t total_ns = process->target->methods->thread_delay_ns(process->target, &thread->reach);
    int64_t delay_ns = VP_MIN((int64_t)(total_ns - thread->delay_ns), thread->off_ns);
    if (delay_ns < NOTICEABLE_NS || !thread->stack)
        return;
    thread->delay_ns = total_ns;
    /* A thread that waits for the GIL wakes every few milliseconds, only to wait on. */
    if (hardly_ran && thread->wait.state == VP_STATE_GIL)
        return;
    thread->off_ns -= delay_ns;
    vp_step_delayed(process, thread,
                    (vp_sample){.time_ns = now_ns,
                                .weight_ns = (uint64_t)delay_ns,
                                .stack = thread->stack,
                                .labels = thread->labels,
                                .state = VP_STATE_RUNNABLE});
}

static uint64_t take_off_time(vp_tracked_thread *thread, int64_t wanted_ns) {
    int64_t taken_ns = VP_MAX(VP_MIN(wanted_ns, thread->off_ns), 0);
    thread->off_ns -= taken_ns;
    thread->peak_off_ns -= taken_ns;
    return (uint64_t)taken_ns;
}

static bool find_asleep(vp_tracked_process *process, vp_tracked_thread *thread, uint64_t cpu_ns) {
    vp_target *target = process->target;
    vp_sleep sleep = {0};
    /* An exact clock that has moved again saves the dearer question. */
    if ((!target->cpu_lag_ns && target->methods->thread_cpu_ns(target, &thread->reach) != cpu_ns) ||
        !target->methods->thread_sleeps(target, &thread->reach, &sleep))
        return false;
    /* A first thread that has exited is listed for as long as any other lives. */
    thread->ended = sleep.outside_call && !sleep.sp;
    if (!thread->ended)
        (sleep.context ? send_stopped_stack : send_stack)(process, thread, &sleep, cpu_ns);
    return !thread->ended;
}

bool vp_wait_poll(vp_tracked_process *process, vp_tracked_thread *thread, uint64_t now_ns,
                  uint64_t cpu_ns, bool last) {
    /* Of a crowd at one lock, only so many keep asking who holds it. */
    enum { MOST_REREAD = 32 };
    vp_target *target = process->target;
    if (!thread->watched || is_paused(process)) {
        thread->waiting = false;
        return false;
    }
    int64_t passed_ns = (int64_t)(now_ns - thread->seen_ns),
            ran_ns = (int64_t)(cpu_ns - thread->cpu_ns);
    int64_t owed_ns = thread->off_ns, lag_ns = (int64_t)target->cpu_lag_ns;
    thread->off_ns = VP_MAX(owed_ns + passed_ns - ran_ns, -lag_ns);
    if (!ran_ns && thread->holder && thread->wait.state == VP_STATE_LOCK &&
        !process->collector->is_snapshot && ++process->holders_reread > MOST_REREAD)
        thread->holder = 0;
    /* A lock can pass from one holder to another without waking this thread. */
    if (!ran_ns && thread->waiting && !thread->holder && !target->clock.coarse)
        return false;
    bool woke = thread->waiting && ran_ns;
    thread->waiting = false;
    if (ran_ns && thread->off_ns >= owed_ns + NOTICEABLE_NS)
        charge_delay(process, thread, now_ns, ran_ns < passed_ns / 16);
    /* The thread that has asked for the last pass is waiting for us, and for nothing of its own. */
    bool sleeps = !(last && thread->reach.tid == atomic_load(&target->shared.header->asking_tid)) &&
                  find_asleep(process, thread, cpu_ns);
    /* While a thread runs, the lag of its clock looks like time off a CPU. */
    int64_t certain_ns = thread->off_ns - (sleeps ? 0 : lag_ns);
    bool ran_and_waited =
        ran_ns && certain_ns >= thread->peak_off_ns + VP_MAX(NOTICEABLE_NS, passed_ns / 32);
    thread->peak_off_ns = VP_MAX(VP_MIN(thread->peak_off_ns, thread->off_ns), certain_ns);
    /* The wait that it woke from went on for a while after the poll before. */
    uint64_t tail_ns = take_off_time(thread, !woke    ? 0
                                             : sleeps ? thread->off_ns / 2
                                                      : thread->off_ns - lag_ns / 2);
    thread->wait.weight_ns += tail_ns;
    thread->wait.time_ns += tail_ns;
    return ran_and_waited;
}

static void write_wait(vp_tracked_process *process, vp_tracked_thread *thread) {
    if (thread->wait.weight_ns && thread->wait.stack)
        vp_step_write_wait(process, thread, thread->wait);
    thread->wait.weight_ns = 0;
}

void vp_wait_found(vp_tracked_process *process, vp_tracked_thread *thread, vp_state state,
                   vp_sample found, uintptr_t holder) {
    vp_sample *wait = &thread->wait;
    /* One record is one stretch of time, so it ends where the thread ran. */
    if (wait->state != state || wait->stack != found.stack || wait->labels != found.labels ||
        wait->time_ns < thread->ran_ns)
        write_wait(process, thread);
    wait->state = state;
    wait->stack = found.stack;
    wait->labels = found.labels;
    thread->holder = holder;
    thread->waiting = true;
}

void vp_wait_extend(vp_tracked_thread *thread, uint64_t end_ns) {
    if (!thread->waiting || end_ns <= thread->seen_ns)
        return;
    /* The samples that have come since the last poll show that it ran for that long. */
    thread->off_ns += (int64_t)(end_ns - thread->seen_ns - thread->sampled_since_poll_ns);
    if (thread->sampled_since_poll_ns)
        thread->waiting = false;
    thread->seen_ns = end_ns;
}

static void find_cause(vp_tracked_process *process, vp_tracked_thread *thread) {
    vp_tracked_thread *holder =
        thread->holder ? vp_process_thread_with_handle(process, thread->holder) : NULL;
    vp_id cause_thread = 0, cause_stack = 0;
    if (holder && holder != thread) {
        /* One that waits for the GIL has only just lost it, where it last ran. */
        bool sleeps = holder->waiting &&
                      (holder->wait.state != VP_STATE_GIL || thread->wait.state != VP_STATE_GIL);
        cause_stack = sleeps ? holder->wait.stack : holder->stack;
        cause_thread = vp_stream_thread(process, holder);
    }
    if (cause_thread != thread->wait.cause_thread || cause_stack != thread->wait.cause_stack)
        write_wait(process, thread);
    thread->wait.cause_thread = cause_thread;
    thread->wait.cause_stack = cause_stack;
}

void vp_wait_charge(vp_tracked_process *process, vp_tracked_thread *thread, bool over, bool write) {
    if (thread->waiting) {
        find_cause(process, thread);
        thread->step.asleep_until_ns = thread->seen_ns;
    }
    if (thread->waiting || (over && thread->wait.stack)) {
        uint64_t off_ns = take_off_time(thread, thread->off_ns);
        thread->wait.weight_ns += off_ns;
        /* A thread that has woken since must not seem to end in that wait. */
        thread->wait.time_ns = thread->waiting
                                   ? thread->seen_ns
                                   : VP_MIN(thread->wait.time_ns + off_ns, thread->seen_ns);
    }
    if (write || !thread->waiting)
        write_wait(process, thread);
}
