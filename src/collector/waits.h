/* Accounts for the time that threads spend off a CPU, without ever signalling them. Most of it is
 * in calls that they time themselves: see timed_waits.h. This is about the rest.
 *
 * How much there is follows exactly from the two clocks. While polls see each of a thread's waits,
 * it goes to those, and their starts and ends are exact. Once some are missed, polls are a sample:
 * each that finds the thread asleep stands for the time around it, as a tick does for CPU time. */
#pragma once

#include "collector/process.h"

/* Less than this in one poll is the noise of reading two clocks. */
#define VP_NOTICEABLE_NS ((int64_t)(200 * VP_MICROSECOND))

/* Before the ring is drained. Sends the thread's stack if it has gone to sleep. Returns whether it
 * has both run and waited since the last poll. */
bool vp_wait_poll(vp_tracked_process *process, vp_tracked_thread *thread, uint64_t now_ns,
                  uint64_t cpu_ns, bool last);
/* That stack, on its arrival. `found` has the stack and the labels. */
void vp_wait_found(vp_tracked_process *process, vp_tracked_thread *thread, vp_state state,
                   vp_sample found, uintptr_t holder);
/* After a sample on a CPU, which may give a stack to waits that were too brief to be read. */
void vp_wait_ran(vp_tracked_process *process, vp_tracked_thread *thread,
                 const vp_sample_message *message, vp_sample sample);
/* The same for a thread that was found leaving a call, and still without a CPU. */
void vp_wait_woke(vp_tracked_process *process, vp_tracked_thread *thread,
                  const vp_sample_message *message, vp_sample sample);
/* For a thread that ended at `end_ns`, having run for `ran_ns` since its last poll. */
void vp_wait_end(vp_tracked_process *process, vp_tracked_thread *thread, uint64_t end_ns,
                 uint64_t ran_ns);
/* After the drain. With `over`, the thread will not be polled again. With `write`, a wait that is
 * still going on is written up to now. */
void vp_wait_charge(vp_tracked_process *process, vp_tracked_thread *thread, bool over, bool write);
/* Writes what has been charged to the thread's latest wait. */
void vp_wait_write(vp_tracked_process *process, vp_tracked_thread *thread);
/* So much of its time off a CPU has been charged otherwise. */
void vp_wait_spend(vp_tracked_thread *thread, uint64_t ns);
