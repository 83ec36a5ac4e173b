/* Runs in the signal handler. */
#include "platform/system.h"

#include <signal.h>
#include <time.h>
#include <unistd.h>

#include "platform/posix/time.h"

uint64_t vp_read_clock(clockid_t clock) {
    struct timespec now;
    if (clock_gettime(clock, &now))
        return 0;
    return (uint64_t)now.tv_sec * VP_SECOND + (uint64_t)now.tv_nsec;
}

uint64_t vp_monotonic_ns(void) {
    return vp_read_clock(CLOCK_MONOTONIC);
}

uint64_t vp_unix_ns(void) {
    return vp_read_clock(CLOCK_REALTIME);
}

uint64_t vp_process_cpu_ns(void) {
    return vp_read_clock(CLOCK_PROCESS_CPUTIME_ID);
}

void vp_signals_hold(vp_signal_mask *before) {
    _Static_assert(sizeof(sigset_t) <= sizeof *before, "a mask has room for a set");
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, (sigset_t *)before);
}

void vp_signals_release(const vp_signal_mask *before) {
    pthread_sigmask(SIG_SETMASK, (const sigset_t *)before, NULL);
}

uint32_t vp_process_id(void) {
    return (uint32_t)getpid();
}

uint32_t vp_parent_process_id(void) {
    return (uint32_t)getppid();
}

bool vp_is_first_process(uint32_t root) {
    return root == vp_process_id();
}
