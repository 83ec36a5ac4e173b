/* What the POSIX back end needs of each system, beside threads.h, memory.h and system.h. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* All the threads of this process, ours too. */
void vp_kernel_threads(void (*found)(uint64_t tid, void *context), void *context);
/* Whether it is on a CPU, or waits for one. */
bool vp_kernel_thread_runs(uint64_t tid);
/* Signals a thread that runs. False if it did not, as the signal would have cut a call short. */
bool vp_kernel_interrupt(uint64_t tid, int signal);
bool vp_kernel_is_main_thread(void);
