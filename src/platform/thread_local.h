/* Another thread's copy of a thread-local variable. */
#pragma once

#include <stdint.h>

/* `own` is the caller's copy, of a variable in static thread-local storage. The result may be gone
 * with its thread. Safe in a signal handler. */
const void *vp_thread_local_of(uintptr_t thread, const void *own);
