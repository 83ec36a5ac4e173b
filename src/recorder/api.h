/* What only libvmprof does, and the small preloaded library never: it may have threads of its own.
 */
#pragma once

#include <stdbool.h>

#include "recorder/settings.h"

/* From now on the collector runs on a thread of this process, where it can call a VM's callbacks.
 */
void vp_collect_on_thread(void);

typedef struct {
    bool collector, listener;
} vp_suspension;

/* Ends our threads, for something that a process with a second thread may not do. Gives those that
 * can begin anew. */
vp_suspension vp_suspend_own_threads(void);
/* Keeps errno. */
void vp_resume_own_threads(vp_suspension suspension);

/* The collector defines this. It sets the flag for the format that the path's ending names, and is
 * false if that cannot be written while recording. */
bool vp_choose_format(vp_settings *settings, vp_error *error);
