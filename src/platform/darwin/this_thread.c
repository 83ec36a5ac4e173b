/* Runs in the signal handler. */
#include <mach/mach.h>
#include <pthread.h>

#include "base/compiler.h"
#include "platform/memory.h"
#include "platform/system.h"
#include "platform/threads.h"

/* What libc++ builds atomic waits on, so they cannot change. */
int __ulock_wait(uint32_t operation, void *word, uint64_t expected, uint32_t timeout_us);
int __ulock_wake(uint32_t operation, void *word, uint64_t value);
enum { COMPARE_AND_WAIT = 1, WAKE_ALL = 0x100 };

uint64_t vp_thread_id(void) {
    return pthread_mach_thread_np(pthread_self());
}

uintptr_t vp_thread_handle(void) {
    return (uintptr_t)pthread_self();
}

static uint64_t nanoseconds(time_value_t time) {
    return (uint64_t)time.seconds * VP_SECOND + (uint64_t)time.microseconds * VP_MICROSECOND;
}

uint64_t vp_thread_cpu_ns(uint64_t tid) {
    thread_basic_info_data_t info;
    mach_msg_type_number_t count = THREAD_BASIC_INFO_COUNT;
    if (thread_info((thread_act_t)tid, THREAD_BASIC_INFO, (thread_info_t)&info, &count))
        return 0;
    return VP_MAX(nanoseconds(info.user_time) + nanoseconds(info.system_time), 1);
}

/* Neither call takes a lock when a thread asks about itself. */
void vp_stack_prove(vp_stack_extent *stack, uintptr_t sp) {
    uintptr_t high = (uintptr_t)pthread_get_stackaddr_np(pthread_self());
    if (sp < high && high - sp <= pthread_get_stacksize_np(pthread_self()))
        *stack = (vp_stack_extent){sp - sp % VP_PAGE, high};
}

/* To the kernel, a timeout of 0 is none. */
void vp_wait_on(atomic_uint *word, unsigned expected, uint64_t timeout_ns) {
    __ulock_wait(COMPARE_AND_WAIT, word, expected,
                 (uint32_t)VP_MIN(timeout_ns / VP_MICROSECOND + 1, UINT32_MAX));
}

void vp_wake_all(atomic_uint *word) {
    __ulock_wake(COMPARE_AND_WAIT | WAKE_ALL, word, 0);
}
