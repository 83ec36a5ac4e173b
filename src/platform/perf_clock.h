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
/* Gives a descriptor for a clock that is still off, or -1. The thread may be another process's. */
int vp_perf_clock_open(uint64_t tid, int signal, uint64_t period_ns);
void vp_perf_clock_set_period(int clock, uint64_t period_ns);
void vp_perf_clock_enable(int clock, bool enabled);
void vp_perf_clock_close(int clock);
