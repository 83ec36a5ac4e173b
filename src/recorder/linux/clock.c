/* Every thread has a CPU timer, which needs no descriptor and fires on the kernel's tick. If the
 * period is shorter than a tick, the collector gives a busy thread a perf clock too. */
#include <stdlib.h>
#include <sys/utsname.h>

#include "platform/perf_clock.h"
#include "platform/posix/time.h"
#include "recorder/linux/clock_kind.h"
#include "recorder/linux/interrupt.h"

/* From these versions on, a CPU timer's signal is raised as its thread returns to user mode
 * (POSIX_CPU_TIMERS_TASK_WORK). Before, it could come just as the thread entered a call. */
static bool timers_spare_calls(void) {
#ifdef __aarch64__
    enum { MAJOR = 5, MINOR = 16 };
#else
    enum { MAJOR = 5, MINOR = 9 };
#endif
    struct utsname system = {0};
    char *rest;
    uname(&system);
    long major = strtol(system.release, &rest, 10);
    return major > MAJOR || (major == MAJOR && strtol(rest + 1, NULL, 10) >= MINOR);
}

void vp_find_clock_kind(uint64_t asked_period_ns, bool perf, vp_clock_kind *kind) {
    struct timespec resolution = {0};
    clock_getres(CLOCK_MONOTONIC_COARSE, &resolution);
    /* No Linux ticks faster than 1,200 times a second. gVisor claims a nanosecond, and an old
     * version that says nothing of its timers, while its CPU clocks move in steps of 10 ms. */
    bool is_linux = resolution.tv_nsec >= (long)VP_MILLISECOND / 2;
    uint64_t tick_ns = is_linux ? (uint64_t)resolution.tv_nsec : 10 * VP_MILLISECOND;
    bool no_timer = is_linux && !timers_spare_calls();
    perf = perf && (asked_period_ns < tick_ns || no_timer);
    *kind = (vp_clock_kind){
        .name = perf ? "perf" : "cpu-timer",
        .period_ns = VP_MAX(asked_period_ns, perf ? (uint64_t)VP_SHORTEST_PERF_PERIOD_NS : tick_ns),
        .tick_ns = tick_ns,
        .is_fair = true,
        .perf = perf,
        .no_timer = no_timer};
}

bool vp_clocks_begin(uint64_t asked_period_ns, bool perf, vp_clock_kind *kind, vp_error *error) {
    vp_find_clock_kind(asked_period_ns, perf, kind);
    vp_interrupts.period_ns = kind->period_ns;
    vp_interrupts.tick_ns = kind->tick_ns;
    vp_interrupts.no_timer = kind->no_timer;
    return vp_signal_take() || vp_fail_system(error, "cannot handle a signal");
}

void vp_clocks_end(void) {
    vp_signal_give_back();
}

bool vp_clocks_restore(void) {
    vp_signal_retake();
    return true;
}
