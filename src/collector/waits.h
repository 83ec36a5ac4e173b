/* Accounts for the time that threads spend off a CPU, without ever signalling them.
 *
 * How much there is follows exactly from the two clocks. Where it went is sampled: it is shared
 * between the stacks that the thread was last and is next found asleep in. */
#pragma once

#include "collector/process.h"

/* Before the ring is drained. Sends the thread's stack if it has gone to sleep. Returns whether it
 * has both run and waited since the last poll. */
bool vp_wait_poll(vp_tracked_process *process, vp_tracked_thread *thread, uint64_t now_ns,
                  uint64_t cpu_ns, bool last);
/* That stack, on its arrival. `found` has the stack and the labels. */
void vp_wait_found(vp_tracked_process *process, vp_tracked_thread *thread, vp_state state,
                   vp_sample found, uintptr_t holder);
/* For a process that ended at `end_ns`: a thread that was asleep is taken to have slept on. */
void vp_wait_extend(vp_tracked_thread *thread, uint64_t end_ns);
/* After the drain. With `over`, the thread will not be polled again. With `write`, a wait that is
 * still going on is written up to now. */
void vp_wait_charge(vp_tracked_process *process, vp_tracked_thread *thread, bool over, bool write);
