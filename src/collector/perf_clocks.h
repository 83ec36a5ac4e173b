/* Gives each busy thread a perf clock. It is faster than the kernel's tick, and no program can keep
 * step with it. Where perf is denied, pauses from outside stand in for it on a paced thread. */
#pragma once

#include "collector/process.h"

/* For a thread that has run. It `is_overdue` if its handler has not been heard of for long. */
void vp_perf_tune(vp_tracked_process *process, vp_tracked_thread *thread, bool is_overdue);
void vp_perf_stop(vp_tracked_process *process, vp_tracked_thread *thread);
/* Tells the thread's handler whether its clock is on. */
void vp_perf_publish(vp_tracked_process *process, vp_tracked_thread *thread);
/* Closes the process's clocks if they send another signal than it wants by now, or if the period
 * `has_changed`. Busy threads then get new ones. */
void vp_perf_follow(vp_tracked_process *process, bool has_changed);
