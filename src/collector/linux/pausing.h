/* Samples the running threads of processes that have no recorder. Each is paused just for as long
 * as its stack is read. */
#pragma once

#include "collector/collector.h"

/* Asks the threads that are due to pause, and samples those that do so at once. */
void vp_pause_running_threads(vp_tracked_process *process);
/* Samples and resumes those that have paused since. */
void vp_sample_paused_threads(vp_collector *collector);
/* A recorded thread is only paused so that it can be signalled safely, and then samples itself. */
void vp_interrupt_paced_threads(vp_tracked_process *process);
