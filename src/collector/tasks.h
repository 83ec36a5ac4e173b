/* Accounts for the time of stacks that are on no thread, such as tasks that await. Walkers count
 * them now and then, and a count holds until the next. */
#pragma once

#include "collector/process.h"

/* Drops every count. */
void vp_tasks_reset(vp_tracked_process *process);
/* Before the ring is drained. Does nothing until its last scan is paid for. */
void vp_tasks_scan(vp_tracked_process *process, vp_pass_kind kind);
/* One of the stacks that it sent, on its arrival. The weight of `found` counts tasks. */
void vp_tasks_found(vp_tracked_process *process, vp_tracked_thread *thread, unsigned walker,
                    vp_sample found);
/* After the drain: writes the time so far. */
void vp_tasks_write(vp_tracked_process *process);
