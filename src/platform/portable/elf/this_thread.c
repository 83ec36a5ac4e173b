/* Runs in the signal handler. */
#include <pthread.h>

#include "platform/threads.h"

uintptr_t vp_thread_handle(void) {
    return (uintptr_t)pthread_self();
}

/* A handler cannot ask where its stack ends, so its pages are probed like any others. */
void vp_stack_prove(vp_stack_extent *stack, uintptr_t sp) {
    (void)stack, (void)sp;
}
