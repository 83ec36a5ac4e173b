/* Runs in the signal handler. */
#include <pthread.h>
#include <sys/auxv.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "platform/linux/kernel.h"
#include "platform/memory.h"
#include "platform/posix/time.h"
#include "platform/threads.h"

uint64_t vp_thread_id(void) {
    return (uint64_t)syscall(SYS_gettid);
}

uintptr_t vp_thread_handle(void) {
    return (uintptr_t)pthread_self();
}

uint64_t vp_thread_cpu_ns(uint64_t tid) {
    return vp_read_clock(vp_thread_clock(tid, VP_CPU_EXACT));
}

/* The kernel puts its random bytes at the top of the first stack, and the C library puts a
 * thread's descriptor at the top of any other. */
static uintptr_t top_of_stack(void) {
    return vp_thread_id() == (uint64_t)getpid() ? getauxval(AT_RANDOM) : vp_thread_handle();
}

void vp_stack_prove(vp_stack_extent *stack, uintptr_t sp) {
    enum { LONGEST_PROOF = 256 * VP_PAGE };
    if (!stack->high)
        stack->low = stack->high = top_of_stack();
    uintptr_t first = sp - sp % VP_PAGE;
    if (first >= stack->low || first <= stack->gap || stack->low - first > LONGEST_PROOF)
        return;
    for (uintptr_t page = first; page < stack->low; page += VP_PAGE)
        if (!vp_memory_probe(page)) {
            stack->gap = page;
            return;
        }
    stack->low = first;
}
