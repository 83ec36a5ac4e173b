/* The thread-local variables that samples read. The platform defines vmprof_current_stack_ too. */
#pragma once

#include "vmprof.h"

/* The calling thread's labels. Safe in a signal handler. */
volatile vmprof_labels *vp_own_labels(void);
/* The slot of the calling thread, once a sample of it has been put off. Safe likewise. */
volatile uint32_t *vp_own_deferring_slot(void);

/* Another thread's copy of one of those, of which `own` is the caller's. The result may be gone
 * with its thread. Safe in a signal handler. */
const void *vp_thread_local_of(uintptr_t thread, const void *own);
