/* Runs in the signal handler. */
#include <errno.h>

#include "platform/system.h"
#include "platform/threads.h"
#include "recorder/portable/clock.h"

vp_polling vp_polled;

static void pass_to_program(int signal, siginfo_t *info, void *context) {
    const struct sigaction *action = &vp_polled.program_action;
    if (action->sa_handler == SIG_DFL || action->sa_handler == SIG_IGN)
        return;
    if (action->sa_flags & SA_SIGINFO)
        action->sa_sigaction(signal, info, context);
    else
        action->sa_handler(signal);
}

void vp_handle_signal(int signal, siginfo_t *info, void *context) {
    int saved_errno = errno;
    uint64_t tid = vp_thread_id();
    uint32_t token = 0, count = atomic_load(&vp_polled.count);
    while (token < count && atomic_load(&vp_polled.threads[token].tid) != tid)
        token++;
    if (token < count && atomic_exchange(&vp_polled.threads[token].signalled, false))
        vp_on_interrupt(&(vp_interrupt){.token = token, .context = context});
    else if (token < count || info->si_pid != (pid_t)vp_process_id())
        pass_to_program(signal, info, context);
    errno = saved_errno;
}

vp_charge vp_clock_charge(vp_clock *clock, const vp_interrupt *interrupt) {
    (void)interrupt;
    uint64_t now = vp_thread_cpu_ns(clock->tid), read = atomic_exchange(&clock->read_ns, now);
    uint64_t owed = now > read ? now - read : 0;
    /* So long a stretch passed with the signal blocked, or in the kernel. */
    if (owed > 8 * vp_polled.period_ns + 8 * VP_IDLE_POLL_NS)
        return (vp_charge){.lost_ns = owed};
    return (vp_charge){.ns = owed};
}

/* The sampler's thread goes on by itself. */
void vp_clock_rearm(vp_clock *clock, bool at_next_tick) {
    (void)clock, (void)at_next_tick;
}

void vp_clocks_set_period(uint64_t period_ns) {
    vp_polled.period_ns = period_ns;
}
