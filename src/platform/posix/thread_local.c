/* Runs in the signal handler. */
#include "platform/thread_local.h"

#include <pthread.h>

/* A pthread_t points to the thread's control block, a fixed distance from its static storage. */
const void *vp_thread_local_of(uintptr_t thread, const void *own) {
    return (const void *)((uintptr_t)own - (uintptr_t)pthread_self() + thread);
}
