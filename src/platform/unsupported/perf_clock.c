/* For the systems on which a thread of ours interrupts the others, at any rate. */
#include "platform/perf_clock.h"

bool vp_perf_clock_is_allowed(void) {
    return false;
}

int vp_perf_clock_open(uint64_t tid, int signal, uint64_t period_ns) {
    (void)tid, (void)signal, (void)period_ns;
    return -1;
}

void vp_perf_clock_set_period(int clock, uint64_t period_ns) {
    (void)clock, (void)period_ns;
}

void vp_perf_clock_enable(int clock, bool enabled) {
    (void)clock, (void)enabled;
}

void vp_perf_clock_close(int clock) {
    (void)clock;
}

vp_switches vp_own_thread_switches(uint64_t tid) {
    (void)tid;
    return (vp_switches){0};
}
