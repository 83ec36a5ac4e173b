/* Finds the threads that keep step with the kernel's tick, which then finds them in the same few
 * places every time. A loop that is paced by the clock does, if its period is round. */
#pragma once

#include "collector/process.h"

/* The thread has just returned from a wait. */
void vp_pacing_note_wake(const vp_tracked_process *process, vp_tracked_thread *thread,
                         uint64_t time_ns);
/* After a poll that found it to have run. Gives whether `pacing.is_paced` has changed. */
bool vp_pacing_update(vp_tracked_process *process, vp_tracked_thread *thread);
/* Whether it is paced, or the tick has misjudged how much it runs. */
bool vp_keeps_step(const vp_tracked_process *process, vp_tracked_thread *thread);
/* A call's sample was taken by the thread itself, and not by a clock. */
void vp_pacing_note_sample(vp_tracked_thread *thread, uint64_t weight_ns, bool is_of_call);
