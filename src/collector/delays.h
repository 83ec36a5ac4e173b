/* Places the time that a thread was ready to run and had no CPU. The OS counts how much there is,
 * but only once it is over, and not where the thread was. */
#pragma once

#include "collector/process.h"

/* The thread was on a CPU at this sample. */
void vp_delay_note_sample(vp_tracked_thread *thread, vp_sample sample);
/* It was in a wait from `began_ns` until the sample's time. */
void vp_delay_note_wait(vp_tracked_thread *thread, uint64_t began_ns, vp_sample wait);
/* It was found leaving a call, and still without a CPU. */
void vp_delay_note_waking(vp_tracked_thread *thread, vp_sample sample);
/* At a poll: writes what is new, out of the time off a CPU that nothing else explains. A thread
 * that `just_woke` was kept from leaving the wait in which the poll before found it. */
void vp_delay_charge(vp_tracked_process *process, vp_tracked_thread *thread, uint64_t now_ns,
                     bool just_woke);
