/* Who holds what a thread waits for, and where that holder is. */
#pragma once

#include "collector/process.h"

/* The walk has found the thread asleep. This may change the walk's holder. */
void vp_holder_seen(vp_tracked_process *process, vp_tracked_thread *thread, vp_walk *walk);
/* For a thread that has slept on, since a lock can pass to another without waking it. False if its
 * stack has to be read again to tell. */
bool vp_holder_is_known(vp_tracked_process *process, vp_tracked_thread *thread);
/* Brings the cause of the thread's wait up to date, once a pass has read all the threads. */
void vp_holder_update(vp_tracked_process *process, vp_tracked_thread *thread);
/* Gives a wait that has ended unseen the cause that polls last found at that place in the code. */
void vp_holder_recall(vp_tracked_process *process, vp_tracked_thread *thread, uint64_t site,
                      vp_sample *wait);
