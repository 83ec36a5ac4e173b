/* For the systems on which a thread of ours interrupts the others, at any rate. */
#include "platform/perf_clock.h"

bool vp_perf_clock_is_allowed(void) {
    return false;
}

bool vp_perf_clock_open(vp_perf_clock *clock, uint64_t tid, bool is_own, int signal,
                        uint64_t period_ns) {
    (void)clock, (void)tid, (void)is_own, (void)signal, (void)period_ns;
    return false;
}

void vp_perf_clock_set_period(vp_perf_clock *clock, uint64_t period_ns) {
    (void)clock, (void)period_ns;
}

void vp_perf_clock_close(vp_perf_clock *clock) {
    (void)clock;
}

vp_switches vp_own_thread_switches(uint64_t tid) {
    (void)tid;
    return (vp_switches){0};
}
