/* Samples the running threads of processes that have no recorder. Each is paused just for as long
 * as its stack is read. A sample stands for the CPU time that its thread has used since the last.
 */
#pragma once

#include "collector/collector.h"

/* Asks the threads that are due to pause, and samples those that do so at once. With `every`, any
 * thread that has no sample yet is due. */
void vp_pause_running_threads(vp_tracked_process *process, bool every);
/* Samples and resumes those that have paused since. */
void vp_sample_paused_threads(vp_collector *collector);
