/* Runs in the signal handler. */
#include "platform/thread_local.h"

VMPROF_THREAD_LOCAL_ vmprof_stack vmprof_current_stack_;
static VMPROF_THREAD_LOCAL_ volatile vmprof_labels labels;

volatile vmprof_labels *vp_own_labels(void) {
    return &labels;
}
