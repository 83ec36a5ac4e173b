/* Runs in the signal handler. */
#include "vm/shadow.h"

VMPROF_THREAD_LOCAL_ vmprof_stack vmprof_current_stack_;
