/* A thread times its own calls that may block, and samples the waits among them as they return.
 * That gives the start, end and stack of waits that are too short to be seen from outside, and of
 * threads that live too briefly. It also gives the CPU time of going to sleep and waking, much of
 * which no interrupt can land in. All safe in a signal handler. */
#pragma once

#include "platform/thread_local.h"
#include "recorder/shared.h"

enum { VP_MAX_TIMED_FUNCTIONS = 48 };

typedef struct {
    vp_call_status status;
    /* Of each function: how many calls in a row have returned at once, and how many of the next go
     * untimed because of that. */
    uint8_t quick_calls[VP_MAX_TIMED_FUNCTIONS], untimed_calls[VP_MAX_TIMED_FUNCTIONS];
    /* The longest that its next call is likely to last; 0 before the first. */
    uint16_t expected_us[VP_MAX_TIMED_FUNCTIONS];
    /* Time in calls is cut into periods, and each has one sample at a random offset. */
    int64_t due_in_ns;
    uint64_t offset_ns, rest_ns;
    uint64_t read_ns, read_cpu_ns; /* both clocks, as last read together */
    uint64_t reading_ns;           /* what that took, if it was for the latest call */
    uint64_t cpu_ns;               /* used in calls, and not yet enough for a sample */
    uintptr_t frame;               /* where on the stack its latest call was made */
    long sleeps;                   /* the OS's count, at the last sample */
    uint64_t slept_ns;             /* when a sample last showed that it had */
    volatile unsigned pauses;      /* how often the collector may have paused it */
} vp_call_timer;

extern VMPROF_THREAD_LOCAL_ vp_call_timer vp_own_call_timer;

/* Has waits reported to this process's collector from now on. */
void vp_time_calls(uint64_t period_ns);

/* Whether the next call of the function of this number should go straight through. */
static inline bool vp_call_is_untimed(unsigned number) {
    uint8_t *untimed = &vp_own_call_timer.untimed_calls[number];
    return *untimed && (*untimed)--;
}

/* Whether the thread is in a call whose CPU time vp_call_end() samples, so that no interrupt may.
 */
bool vp_call_samples_its_cpu(void);
/* Whether the thread has lately slept in a timed call. */
bool vp_has_reported_sleep(void);

/* If it is true, vp_call_end() must follow the call. */
bool vp_call_begin(unsigned number);
/* `lock` is the address of what the call waited on, if that is a lock or its kin. */
void vp_call_end(unsigned number, const void *function, uintptr_t lock);
