#include "collector/waits.h"

#include "collector/steps.h"
#include "collector/stream.h"
#include "recorder/read_section.h"
#include "recorder/recording.h"

/* Less than this in one look is the noise of reading two clocks. */
#define NOTICEABLE_NS (200 * VP_MICROSECOND)

static const vp_state STATE_OF_WAIT[] = {[VMPROF_WAIT_OTHER] = VP_STATE_BLOCKED,
                                         [VMPROF_WAIT_GIL] = VP_STATE_GIL,
                                         [VMPROF_WAIT_LOCK] = VP_STATE_LOCK};

/* The frames are read while the thread is free to wake, and kept only if it did not. */
static void send_stack(vp_thread_slot *thread, const vp_sleep *sleep, uint64_t cpu_ns) {
    vp_walk *walk = &vp_shared->collectors_walk;
    uintptr_t unknown = 0;
    if (!atomic_load(&thread->handle))
        atomic_compare_exchange_strong(&thread->handle, &unknown, vp_thread_handle_of(thread->tid));
    vmprof_walk given = {.thread = atomic_load(&thread->handle),
                         .wait_address = sleep->futex,
                         .asleep = true,
                         .wants_name = vp_thread_wants_name(thread),
                         .wait = sleep->futex ? VMPROF_WAIT_LOCK : VMPROF_WAIT_OTHER};
    vp_cursor cursor;
    if (sleep->context) {
        vp_cursor_from_signal(&cursor, sleep->context);
        vp_stack_prove(&thread->stack, cursor.sp);
        given.on_thread = true;
        given.stack_low = thread->stack.low;
        given.stack_high = thread->stack.high;
    } else {
        vp_cursor_from_sleep(&cursor, sleep->pc, sleep->sp);
    }
    vp_begin_walk(walk, &given, thread);
    bool whole = vp_walk_thread(walk, sleep->pc ? &cursor : NULL, false);
    /* As in a sequence lock: a weakly ordered CPU could otherwise read frames after the clock. */
    atomic_thread_fence(memory_order_acquire);
    if (!sleep->context && vp_thread_cpu_ns(thread->tid) != cpu_ns) {
        for (uint32_t i = 0; i < walk->new_code_count; i++)
            vp_walk_forget_code(walk, (const void *)walk->new_codes[i]);
        return;
    }
    vp_sample_message *sample = whole ? vp_walk_send(walk) : NULL;
    if (sample) {
        sample->thread = thread->clock.token;
        sample->state = STATE_OF_WAIT[(unsigned)walk->given.wait % VP_COUNT(STATE_OF_WAIT)];
    }
}

/* Its frames are read in place, so by the same rules as in an interrupt. */
static void send_stopped_stack(vp_thread_slot *thread, const vp_sleep *sleep, uint64_t cpu_ns) {
    int turn = vp_read_section_try_enter();
    if (turn >= 0) {
        if (!atomic_load(&vp_pauses))
            send_stack(thread, sleep, cpu_ns);
        vp_read_section_release(turn);
    }
    sleep->release();
}

/* Takes out of the time off a CPU what the thread spent ready to run, and charges that to where it
 * last ran. */
static void charge_delay(vp_thread_slot *thread, uint64_t now_ns, bool hardly_ran) {
    vp_thread_notes *notes = &thread->notes;
    uint64_t total_ns = vp_thread_delay_ns(thread->tid);
    uint64_t delay_ns = VP_MIN(total_ns - VP_MIN(notes->delay_ns, total_ns), notes->off_ns);
    if (delay_ns < NOTICEABLE_NS || !notes->stack)
        return;
    notes->delay_ns = total_ns;
    /* A thread that waits for the GIL wakes every few milliseconds, only to wait on. */
    if (hardly_ran && notes->wait.state == VP_STATE_GIL)
        return;
    notes->off_ns -= delay_ns;
    vp_step_delayed(thread, (vp_sample){.time_ns = now_ns,
                                        .weight_ns = delay_ns,
                                        .stack = notes->stack,
                                        .labels = notes->labels,
                                        .state = VP_STATE_RUNNABLE});
}

/* Of a crowd at one lock, so many keep track of its holder. */
enum { MOST_REREAD = 32 };
static unsigned reread;

void vp_waits_begin_round(void) {
    reread = 0;
}

bool vp_wait_look(vp_thread_slot *thread, uint64_t now_ns, uint64_t cpu_ns, bool last) {
    vp_thread_notes *notes = &thread->notes;
    if (!atomic_load(&thread->watched) || atomic_load(&vp_pauses)) {
        notes->waiting = false;
        return false;
    }
    uint64_t passed_ns = now_ns - notes->seen_ns, ran_ns = cpu_ns - notes->cpu_ns;
    uint64_t owed_ns = notes->off_ns;
    notes->off_ns = owed_ns + passed_ns > ran_ns ? owed_ns + passed_ns - ran_ns : 0;
    if (!ran_ns && notes->holder && notes->wait.state == VP_STATE_LOCK && ++reread > MOST_REREAD)
        notes->holder = 0;
    /* A lock can pass from one holder to another without waking this thread. */
    if (!ran_ns && notes->waiting && !notes->holder && !vp_shared->clock.coarse)
        return false;
    bool woke = notes->waiting && ran_ns;
    notes->waiting = false;
    if (ran_ns && notes->off_ns >= owed_ns + NOTICEABLE_NS)
        charge_delay(thread, now_ns, ran_ns < passed_ns / 16);
    bool stirred = ran_ns && notes->off_ns >= owed_ns + VP_MAX(NOTICEABLE_NS, passed_ns / 32);
    /* The thread that has asked for the last look is waiting for us, and for nothing of its own. */
    vp_sleep sleep = {0};
    bool sleeps = !(last && thread->tid == atomic_load(&vp_shared->asking_tid)) &&
                  vp_thread_cpu_ns(thread->tid) == cpu_ns && vp_thread_sleeps(thread->tid, &sleep);
    if (sleeps)
        (sleep.context ? send_stopped_stack : send_stack)(thread, &sleep, cpu_ns);
    /* The wait that it woke from went on for a while after the look before. */
    uint64_t tail_ns = !woke ? 0 : sleeps ? notes->off_ns / 2 : notes->off_ns;
    notes->off_ns -= tail_ns;
    notes->wait.weight_ns += tail_ns;
    notes->wait.time_ns += tail_ns;
    return stirred;
}

static void write_wait(vp_thread_slot *thread) {
    vp_sample *wait = &thread->notes.wait;
    if (wait->weight_ns && wait->stack)
        vp_step_write_wait(thread, *wait);
    wait->weight_ns = 0;
}

void vp_wait_found(vp_thread_slot *thread, vp_state state, vp_id stack, vp_id labels,
                   uintptr_t holder) {
    vp_sample *wait = &thread->notes.wait;
    /* One record is one stretch of time, so it ends where the thread ran. */
    if (wait->state != state || wait->stack != stack || wait->labels != labels ||
        wait->time_ns < thread->notes.ran_ns)
        write_wait(thread);
    wait->state = state;
    wait->stack = stack;
    wait->labels = labels;
    thread->notes.holder = holder;
    thread->notes.waiting = true;
}

static void find_cause(vp_thread_slot *thread) {
    vp_thread_notes *notes = &thread->notes;
    vp_thread_slot *holder = notes->holder ? vp_thread_with_handle(notes->holder) : NULL;
    vp_id cause_thread = 0, cause_stack = 0;
    if (holder && holder != thread) {
        /* One that waits for the GIL has only just lost it, where it last ran. */
        bool sleeps = holder->notes.waiting && (holder->notes.wait.state != VP_STATE_GIL ||
                                                notes->wait.state != VP_STATE_GIL);
        cause_stack = sleeps ? holder->notes.wait.stack : holder->notes.stack;
        cause_thread = vp_stream_thread(holder);
    }
    if (cause_thread != notes->wait.cause_thread || cause_stack != notes->wait.cause_stack)
        write_wait(thread);
    notes->wait.cause_thread = cause_thread;
    notes->wait.cause_stack = cause_stack;
}

void vp_wait_charge(vp_thread_slot *thread, bool over, bool write) {
    vp_thread_notes *notes = &thread->notes;
    if (notes->waiting) {
        find_cause(thread);
        notes->step.asleep_until_ns = notes->seen_ns;
    }
    if (notes->waiting || (over && notes->wait.stack)) {
        notes->wait.weight_ns += notes->off_ns;
        /* A thread that has woken since must not seem to end in that wait. */
        notes->wait.time_ns = notes->waiting
                                  ? notes->seen_ns
                                  : VP_MIN(notes->wait.time_ns + notes->off_ns, notes->seen_ns);
        notes->off_ns = 0;
    }
    if (write || !notes->waiting)
        write_wait(thread);
}
