/* Runs in the signal handler. */
#include <limits.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "platform/linux/kernel.h"
#include "platform/posix/time.h"
#include "platform/system.h"

/* The word may lie in memory that is shared with the collector, so these are not private. */
void vp_wait_on(atomic_uint *word, unsigned expected, uint64_t timeout_ns) {
    struct timespec timeout = vp_timespec(timeout_ns);
    syscall(SYS_futex, word, VP_FUTEX_WAIT, expected, &timeout);
}

void vp_wake_all(atomic_uint *word) {
    syscall(SYS_futex, word, VP_FUTEX_WAKE, INT_MAX);
}
