/* Accounts for the time that threads spend off a CPU, without ever signalling them.
 *
 * How much there is follows exactly from the two clocks. Where it went is sampled: it is shared
 * between the stacks that the thread was last and is next found asleep in. All for the collector.
 */
#pragma once

#include "recorder/threads.h"

void vp_waits_begin_round(void);
/* Before the queue is drained. Sends the thread's stack if it has gone to sleep. Returns whether it
 * has both run and waited since the last look. */
bool vp_wait_look(vp_thread_slot *thread, uint64_t now_ns, uint64_t cpu_ns, bool last);
/* That stack, on its arrival. */
void vp_wait_found(vp_thread_slot *thread, vp_state state, vp_id stack, vp_id labels,
                   uintptr_t holder);
/* After the drain. With `over`, the thread will not be looked at again. With `write`, a wait that
 * is still going on is written up to now. */
void vp_wait_charge(vp_thread_slot *thread, bool over, bool write);
