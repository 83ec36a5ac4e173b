/* Runs in the signal handler. */
#include "platform/system.h"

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

uint32_t vp_process_id(void) {
    return (uint32_t)getpid();
}

uint32_t vp_parent_process_id(void) {
    return (uint32_t)getppid();
}

bool vp_is_first_process(uint32_t root) {
    return root == vp_process_id();
}
