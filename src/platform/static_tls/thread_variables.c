/* Runs in the signal handler. */
#include "platform/thread_local.h"

VMPROF_THREAD_LOCAL_ vmprof_stack vmprof_current_stack_;
static VMPROF_THREAD_LOCAL_ volatile vmprof_labels labels;
static VMPROF_THREAD_LOCAL_ volatile uint32_t deferring_slot;

volatile vmprof_labels *vp_own_labels(void) {
    return &labels;
}

volatile uint32_t *vp_own_deferring_slot(void) {
    return &deferring_slot;
}
