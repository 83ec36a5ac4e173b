/* Runs in the signal handler. */
#include "recorder/linux/interrupt.h"

#include <errno.h>
#include <ucontext.h>

#include "platform/linux/kernel.h"
#include "platform/posix/time.h"
#include "recorder/hooks/imports.h"
#include "recorder/shared.h"

vp_interrupts_state vp_interrupts;

static void pass_to_program(int signal, siginfo_t *info, ucontext_t *context) {
    struct sigaction action = *vp_program_action(signal);
    if (!vp_has_handler(&action))
        return;
    if (action.sa_flags & SA_RESETHAND)
        vp_program_action(signal)->sa_handler = SIG_DFL;
    if (!(action.sa_flags & SA_NODEFER))
        sigaddset(&action.sa_mask, signal);
    sigorset(&action.sa_mask, &action.sa_mask, &context->uc_sigmask);
    vp_libc.pthread_sigmask(SIG_SETMASK, &action.sa_mask, NULL);
    if (action.sa_flags & SA_SIGINFO)
        action.sa_sigaction(signal, info, context);
    else
        action.sa_handler(signal);
}

void vp_handle_signal(int signal, siginfo_t *info, void *context) {
    vp_interrupt interrupt = {.context = context};
    uint64_t value = (uintptr_t)info->si_value.sival_ptr;
    if (info->si_code == SI_TIMER && value >> 32 == VP_TIMER_MARK) {
        interrupt.token = (uint32_t)value;
    } else if (info->si_code == POLL_IN) {
        interrupt.from_perf = true;
    } else {
        pass_to_program(signal, info, context);
        return;
    }
    int saved_errno = errno;
    vp_on_interrupt(&interrupt);
    errno = saved_errno;
}

/* Kernel time is claimed within a tick or so. What is left for this long was something else. */
static uint64_t patience_ns(void) {
    return vp_longest_gap_ns(vp_interrupts.period_ns, vp_interrupts.tick_ns);
}

static uint64_t unread_ns(vp_clock *clock) {
    uint64_t now = vp_read_clock(CLOCK_THREAD_CPUTIME_ID);
    uint64_t read = atomic_load_explicit(&clock->read_ns, memory_order_relaxed);
    return now > read ? now - read : 0;
}

static uint64_t enter(vp_clock *clock, uint64_t ns) {
    uint64_t read = atomic_load_explicit(&clock->read_ns, memory_order_relaxed);
    atomic_store_explicit(&clock->read_ns, read + ns, memory_order_relaxed);
    return ns;
}

/* How much more of the thread's time the kernel's tick has found to be system time. */
static uint64_t new_system_ns(vp_clock *clock) {
    uint64_t all = vp_read_clock(vp_thread_clock(0, VP_CPU_TICKS));
    uint64_t user = vp_read_clock(vp_thread_clock(0, VP_CPU_USER_TICKS));
    uint64_t before = clock->system_ticks_ns;
    clock->system_ticks_ns = all > user ? VP_MAX(all - user, before) : before;
    return clock->system_ticks_ns - before;
}

/* Reading a thread's CPU clock is a large part of a sample's cost. If just a period has passed
 * since the perf clock's last signal, the thread ran throughout. The next reading settles the
 * difference. */
static uint64_t since_last_perf_ns(vp_clock *clock) {
    enum { MOST_UNREAD = 8 };
    uint64_t now = vp_read_clock(CLOCK_MONOTONIC), period = vp_interrupts.period_ns;
    uint64_t passed = now - clock->perf_signal_ns;
    clock->perf_signal_ns = now;
    bool ran_throughout = passed > period - period / 8 && passed < period + period / 8;
    return ran_throughout && ++clock->perf_signals % MOST_UNREAD ? period : unread_ns(clock);
}

/* The perf clock stays silent in the kernel, where its signal could cut a call short. So each
 * period that it skipped was kernel time, which is not for the code that runs next to bear. */
static vp_charge charge_user_time(vp_clock *clock) {
    bool is_first = !clock->perf_signal_ns;
    uint64_t elapsed = enter(clock, since_last_perf_ns(clock)), period = vp_interrupts.period_ns;
    /* Until now only the tick has sampled, so up to a tick more was not skipped. */
    if (is_first)
        period += VP_MIN(elapsed - VP_MIN(elapsed, period), vp_interrupts.tick_ns);
    vp_charge charge = {.ns = elapsed < period + period / 2 ? elapsed : period};
    clock->kernel_ns += elapsed - charge.ns;
    if (clock->kernel_ns > 2 * patience_ns()) {
        charge.lost_ns = clock->kernel_ns;
        clock->kernel_ns = 0;
    }
    return charge;
}

/* The tick's signal comes as the thread leaves the kernel, still at the call or the fault that
 * took it there. That is where kernel time belongs. */
static vp_charge charge_tick(vp_clock *clock, bool perf_is_on) {
    uint64_t system_ns = new_system_ns(clock);
    bool from_kernel = system_ns >= vp_interrupts.tick_ns / 2;
    if (perf_is_on && !from_kernel)
        return (vp_charge){0};
    uint64_t unread = unread_ns(clock);
    uint64_t owed = enter(clock, perf_is_on ? unread - unread % vp_interrupts.period_ns : unread);
    if (!perf_is_on)
        clock->perf_signal_ns = 0;
    if (from_kernel) {
        owed += clock->kernel_ns;
        clock->kernel_ns = 0;
    }
    /* More than that is user time during which the signal was blocked. */
    if (owed > system_ns + system_ns / 2 + patience_ns())
        return (vp_charge){.lost_ns = owed};
    return (vp_charge){.ns = owed};
}

vp_charge vp_clock_charge(vp_clock *clock, const vp_interrupt *interrupt) {
    return interrupt->from_perf ? charge_user_time(clock) : charge_tick(clock, interrupt->perf_is_on);
}
