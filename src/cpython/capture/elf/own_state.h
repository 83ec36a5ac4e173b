/* A shared libpython reaches its thread-local variables through __tls_get_addr, which may allocate.
 * So the handler goes straight to the variable that holds a thread's state. */
#pragma once

#include "cpython/capture/system.h"

/* From a thread's pthread_t to that variable; 0 if the distance is not the same for all threads. */
extern uintptr_t vp_python_state_offset;
