/* What the sampler's thread and the signal handler have in common. */
#pragma once

#include <signal.h>

#include "base/compiler.h"
#include "recorder/clock.h"

/* Ignored by default, so one that arrives after exec harms nothing. setitimer() is no use here: its
 * timer outlives an exec, and its signal would then kill the new program. */
#define VP_SIGNAL SIGURG
#define VP_IDLE_POLL_NS (10 * VP_MILLISECOND)

typedef struct {
    _Atomic uint64_t tid; /* 0 if it has no clock */
    atomic_bool signalled;
    uint64_t cpu_ns, signalled_cpu_ns, polled_ns, moved_ns; /* the sampler's own */
} vp_polled_thread;

typedef struct {
    _Atomic uint64_t period_ns;
    struct sigaction program_action;
    atomic_uint count;
    vp_polled_thread threads[1 << 15]; /* by token */
} vp_polling;

extern vp_polling vp_polled;

void vp_handle_signal(int signal, siginfo_t *info, void *context);

/* For the collector's thread, which the sampler must not outlive. */
void vp_sampler_stop(void);
uint64_t vp_sampler_thread(void);
