/* The waits that threads time themselves, in recorder/linux/call_timer.c. A thread reports one as
 * it ends. Polls only write a long one while it lasts, and learn who held what was waited for. */
#pragma once

#include "collector/process.h"

/* Reads what the thread says of its latest call. */
vp_call_status vp_read_call_status(vp_tracked_process *process, const vp_tracked_thread *thread);
/* Whether it has reported a wait of late. */
bool vp_reports_waits(const vp_tracked_thread *thread, uint64_t now_ns);

/* A report, on its arrival. */
void vp_timed_wait_ended(vp_tracked_process *process, vp_tracked_thread *thread,
                         const vp_sample_message *message, vp_sample wait);
/* A poll has found the thread in a timed call, with this stack. */
void vp_timed_wait_found(vp_tracked_thread *thread, const vp_sample_message *message);
/* Adds to the thread's wait what is new of that call, up to `end_ns`. */
void vp_timed_wait_charge(vp_tracked_thread *thread, uint64_t end_ns);

/* Has the process's threads sample their waits less often if there are many of them. */
void vp_timed_waits_adjust(vp_tracked_process *process, uint64_t now_ns);
