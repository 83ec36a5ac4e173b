/* A second thread for the tools. The profiled program's is in threads.h. */
#pragma once

#include "base/error.h"

typedef struct vp_worker vp_worker;

/* Runs `main` on a thread that takes no signals. NULL on failure. */
vp_worker *vp_worker_start(void (*main)(void *context), void *context, vp_error *error);
/* Waits for it to return, and frees it. */
void vp_worker_join(vp_worker *worker);
