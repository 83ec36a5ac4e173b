/* Has the samples of short-lived threads and processes add up to their CPU time.
 *
 * A long-lived thread corrects its own weights. A short one ends before it could, so what its
 * samples fell short by goes to a pool, which is spread thinly over the samples of later ones. */
#pragma once

#include "collector/process.h"

void vp_short_lives_add_thread(vp_tracked_process *process, const vp_tracked_thread *thread,
                               uint64_t cpu_ns);
/* After its last status, which has its CPU time. */
void vp_short_lives_add_process(vp_tracked_process *process);
/* The corrected weight of a thread's next sample. */
uint64_t vp_short_lives_weigh(vp_tracked_process *process, vp_tracked_thread *thread,
                              vp_sample sample);
/* As an output ends, no later sample will come, so the latest ones share what is left. */
void vp_short_lives_settle(vp_collector *collector);
