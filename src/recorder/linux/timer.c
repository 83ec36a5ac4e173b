/* Runs in the signal handler. */
/* A thread's CPU timer. Each interrupt sets it anew, so if the program takes over the signal where
 * no hook sees it, the timer all but falls silent. */
#include <sys/syscall.h>
#include <unistd.h>

#include "base/map.h"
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
        clock->system_ticks_ns = vp_read_clock(vp_thread_clock(tid, VP_CPU_TICKS)) -
                                 vp_read_clock(vp_thread_clock(tid, VP_CPU_USER_TICKS));
    return vp_clock_create_timer(clock);
}

void vp_clock_stop(vp_clock *clock) {
    replace_timer(clock, -1);
}

/* The time is counted from when the timer was due, and not from the tick that it then waited for.
 * Periods vary by a quarter, so that they cannot stay in step with a periodic program. */
static uint64_t time_to_next_ns(vp_clock *clock) {
    uint64_t period_ns = vp_interrupts.period_ns, now_ns = atomic_load(&clock->read_ns);
    clock->due_ns = VP_MAX(clock->due_ns + vp_interrupts.tick_ns, now_ns) - vp_interrupts.tick_ns +
                    period_ns * 3 / 4 + vp_hash(now_ns) % (period_ns / 2);
    return clock->due_ns - VP_MIN(now_ns, clock->due_ns);
}

void vp_clock_rearm(vp_clock *clock, bool at_next_tick) {
    int timer = atomic_load(&clock->timer);
    bool waits = !at_next_tick && vp_interrupts.period_ns > vp_interrupts.tick_ns;
    uint64_t wait_ns = waits ? time_to_next_ns(clock) : 0;
    struct itimerspec due = {.it_value = vp_timespec(VP_MAX(wait_ns, SOON_NS)),
                             .it_interval = vp_timespec(BACKSTOP_NS)};
    if (timer)
        syscall(SYS_timer_settime, timer - 1, 0, &due, NULL);
}

void vp_clocks_set_period(uint64_t period_ns) {
    vp_interrupts.period_ns = period_ns;
}
