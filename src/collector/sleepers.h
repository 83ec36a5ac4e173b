/* Reads the stack of a thread that sleeps, without waking it. */
#pragma once

#include "collector/process.h"

typedef struct {
    bool sleeps;
    bool is_sent; /* its stack is in the ring. If not, it woke too soon, or was half built. */
    vp_state state;
    vp_place call; /* where it entered the kernel; zeros if unknown */
} vp_sighting;

/* `cpu_ns` is its CPU time, as just read. */
vp_sighting vp_find_asleep(vp_tracked_process *process, vp_tracked_thread *thread, uint64_t cpu_ns);
/* Whether a signal or a debugger has stopped the thread's process. It asks once in a pass. */
bool vp_is_stopped(vp_tracked_process *process, vp_tracked_thread *thread);

static inline bool vp_sampling_is_paused(const vp_tracked_process *process) {
    return atomic_load(&process->target->shared.header->paused) == 1;
}
