/* A clock that interrupts a thread more often than the kernel's tick does, and only in user mode,
 * where a signal can cut no call short. Only Linux has one. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* An interrupt can cost half of this in a virtual machine, and the program must make progress. */
enum { VP_SHORTEST_PERF_PERIOD_NS = 100000 };

/* How often a thread has left a CPU, over its life. The clock costs at each of those times. */
typedef struct {
    uint64_t sleeps, preemptions;
} vp_switches;

vp_switches vp_own_thread_switches(uint64_t tid);

bool vp_perf_clock_is_allowed(void);

typedef struct {
    uint64_t tid; /* 0 while it is closed */
    int signal;
    uint64_t period_ns;
    int fd;     /* holds a clock of another process; else -1 */
    void *page; /* holds a clock of this process */
} vp_perf_clock;

/* Opens a clock that is on. One for a thread of this process keeps no descriptor. */
bool vp_perf_clock_open(vp_perf_clock *clock, uint64_t tid, bool is_own, int signal,
                        uint64_t period_ns);
void vp_perf_clock_set_period(vp_perf_clock *clock, uint64_t period_ns);
void vp_perf_clock_close(vp_perf_clock *clock);
