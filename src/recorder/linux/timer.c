/* Runs in the signal handler. */
/* A thread's CPU timer. Each interrupt sets it anew, so if the program takes over the signal where
 * no hook sees it, the timer all but falls silent. */
#include <sys/syscall.h>
#include <unistd.h>

#include "platform/linux/kernel.h"
#include "platform/posix/time.h"
#include "platform/system.h"
#include "recorder/linux/interrupt.h"

/* A timer that is due at once would have the kernel signal a thread that sleeps. One that is due
 * this soon fires at the first tick that finds its thread running. */
#define SOON_NS (20 * VP_MICROSECOND)
/* After a signal that never reached the handler, the timer fires again by itself. */
#define BACKSTOP_NS VP_SECOND

static void replace_timer(vp_clock *clock, int timer) {
    int before = atomic_exchange(&clock->timer, timer + 1);
    if (before)
        syscall(SYS_timer_delete, before - 1);
}

bool vp_clock_create_timer(vp_clock *clock) {
    struct {
        uint64_t value;
        int signal, notify, tid, padding[11];
    } event = {VP_TIMER_MARK << 32 | clock->token, 0, SIGEV_THREAD_ID, (int)clock->tid};
    /* Another thread may be changing the signal just now. */
    while (!vp_interrupts.no_timer && event.signal != atomic_load(&vp_interrupts.signal)) {
        int timer;
        event.signal = atomic_load(&vp_interrupts.signal);
        if (syscall(SYS_timer_create, vp_thread_clock(clock->tid, VP_CPU_EXACT), &event, &timer))
            return false;
        replace_timer(clock, timer);
    }
    return true;
}

bool vp_clock_start(vp_clock *clock, uint64_t tid, uint32_t token, uint64_t from_ns) {
    clock->tid = tid;
    clock->token = token;
    atomic_store(&clock->read_ns, from_ns);
    if (from_ns)
        vp_clock_skip_past(clock);
    return vp_clock_create_timer(clock);
}

void vp_clock_stop(vp_clock *clock) {
    replace_timer(clock, -1);
}

void vp_clock_rearm(vp_clock *clock, bool at_next_tick) {
    int timer = atomic_load(&clock->timer);
    /* The last ticks before a sample are counted one by one, which keeps its moment fair. */
    uint64_t counted_ns = 3 * vp_interrupts.tick_ns;
    bool skips = !at_next_tick && clock->due_in_ns > counted_ns + vp_interrupts.tick_ns;
    clock->skipped_ns = skips ? clock->due_in_ns - counted_ns : 0;
    /* Beside a perf clock, ticks are only for time in the kernel, and some threads spend none. */
    enum { LONG_IN_USER_MODE = 64, SKIPPED_TICKS = 4 };
    if (at_next_tick && clock->perf_signals && clock->user_ticks_in_a_row >= LONG_IN_USER_MODE)
        clock->skipped_ns = SKIPPED_TICKS * vp_interrupts.tick_ns;
    struct itimerspec due = {.it_value = vp_timespec(VP_MAX(clock->skipped_ns, SOON_NS)),
                             .it_interval = vp_timespec(BACKSTOP_NS)};
    if (timer)
        syscall(SYS_timer_settime, timer - 1, 0, &due, NULL);
}

void vp_clocks_set_period(uint64_t period_ns) {
    vp_interrupts.period_ns = period_ns;
}
