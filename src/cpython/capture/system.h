/* What depends on the system that the interpreter runs on. The build picks a folder for it. */
#pragma once

#include "adapter.h"

typedef struct {
    uintptr_t low, high;
} vp_range;

enum { VP_SEGMENTS = 8 };

typedef struct {
    vp_range readable[VP_SEGMENTS], writable[VP_SEGMENTS], executable[VP_SEGMENTS];
} vp_segments;

static inline bool vp_ranges_hold(const vp_range ranges[VP_SEGMENTS], const void *address) {
    for (const vp_range *range = ranges; range < ranges + VP_SEGMENTS; range++)
        if ((uintptr_t)address >= range->low && (uintptr_t)address < range->high)
            return true;
    return false;
}

/* Called once, before the first walk. */
void vp_python_find_segments(vp_segments *segments);

/* Where the interpreter keeps the semaphore that a thread sleeps on; NULL if that is not known. */
const void *vp_python_find_semaphore(vmprof_walk *walk);

/* As PyGILState_GetThisThreadState(), for a walk that is `on_thread`; or VP_STATE_OUT_OF_REACH if
 * the state has to be searched for. Safe in a signal handler. */
#define VP_STATE_OUT_OF_REACH ((const PyThreadState *)UINTPTR_MAX)
const PyThreadState *vp_python_own_state(vmprof_walk *walk);
