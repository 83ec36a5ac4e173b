/* Runs in the signal handler. */
#include <sys/types.h>

#include <limits.h>
#include <sys/thr.h>
#include <sys/time.h>
#include <sys/umtx.h>

#include "platform/posix/time.h"
#include "platform/system.h"
#include "platform/threads.h"

uint64_t vp_thread_id(void) {
    long tid;
    thr_self(&tid);
    return (uint64_t)tid;
}

uint64_t vp_thread_cpu_ns(uint64_t tid) {
    clockid_t clock;
    return clock_getcpuclockid2((id_t)tid, CPUCLOCK_WHICH_TID, &clock) ? 0 : vp_read_clock(clock);
}

void vp_wait_on(atomic_uint *word, unsigned expected, uint64_t timeout_ns) {
    struct timespec timeout = vp_timespec(timeout_ns);
    _umtx_op(word, UMTX_OP_WAIT_UINT_PRIVATE, expected, (void *)sizeof timeout, &timeout);
}

void vp_wake_all(atomic_uint *word) {
    _umtx_op(word, UMTX_OP_WAKE_PRIVATE, INT_MAX, NULL, NULL);
}
