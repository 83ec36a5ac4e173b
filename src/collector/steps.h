/* Labels the time for which an event loop was blocked: by a step that computed for long, or by one
 * that went to sleep. */
#pragma once

#include "collector/process.h"

/* Writes a sample of a thread that ran. One in a step is held until the step's length is known. */
void vp_step_ran(vp_tracked_process *process, vp_tracked_thread *thread,
                 const vp_sample_message *message, vp_sample sample);
/* Writes time that the thread spent ready to run, as part of the step that it last ran in. */
void vp_step_delayed(vp_tracked_process *process, vp_tracked_thread *thread, vp_sample sample);
/* Writes what is held. */
void vp_step_release(vp_tracked_process *process, vp_tracked_thread *thread);

/* Notes the step, if any, that the thread's latest wait is in. */
void vp_step_slept(vp_tracked_thread *thread, const vp_sample_message *message);
/* Writes that wait. */
void vp_step_write_wait(vp_tracked_process *process, vp_tracked_thread *thread, vp_sample wait);
/* Writes a wait that the thread has timed itself. */
void vp_step_write_timed_wait(vp_tracked_process *process, vp_tracked_thread *thread,
                              const vp_sample_message *message, vp_sample wait);
