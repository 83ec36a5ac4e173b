/* The clocks that interrupt each thread as it uses CPU time. */
#pragma once

#include <stdatomic.h>
#include <stdint.h>

#include "base/error.h"

/* One thread's clock. Starts zeroed. */
typedef struct {
    uint64_t tid;
    uint32_t token;             /* names the thread to vp_on_interrupt() */
    intptr_t timer, fast_timer; /* the platform's handles plus one; 0 for none */
    atomic_bool fast;
    uint64_t tuned_cpu_ns, tuned_sleeps, tuned_preemptions; /* its totals at the last tuning */

    /* The ledger, which the thread's own interrupts keep. */
    _Atomic uint64_t read_ns; /* the CPU time up to which it is kept */
    uint64_t kernel_ns;       /* spent in the kernel, and not yet charged to a sample */
    uint64_t system_ticks_ns;
    uint64_t fast_signal_ns, fast_signals;
} vp_clock;

/* What the clocks of a recording are. */
typedef struct {
    const char *name;
    uint64_t period_ns; /* no shorter than the machine can serve */
    uint64_t tick_ns;   /* the longest that a busy thread waits for its first interrupt */

    /* Only where a thread of the platform's suspends or signals the others. */
    bool unannounced;             /* a new thread is unknown until the collector has found it */
    bool coarse;                  /* a thread may run a little without its CPU time growing */
    uint64_t (*own_cpu_ns)(void); /* what that thread has used */
} vp_clock_kind;

/* All for the collector's thread, but vp_clock_start(), which a new thread calls for itself. */
bool vp_clocks_begin(uint64_t asked_period_ns, vp_clock_kind *kind, vp_error *error);
void vp_clocks_end(void);
/* False if the program has taken away the means by which the clocks interrupt it. */
bool vp_clocks_intact(void);

/* Starts a clock that costs nothing while its thread is idle, and may be slower than was asked.
 * CPU time before `from_ns` is never charged. */
bool vp_clock_start(vp_clock *clock, uint64_t tid, uint32_t token, uint64_t from_ns);
/* For a thread that is busy, now and then: fits the rate to it, and varies the period. */
void vp_clock_tune(vp_clock *clock);
void vp_clock_stop(vp_clock *clock);

/* ---- In the signal handler ---- */

typedef struct {
    uint32_t token;
    bool fast;           /* which of the clock's timers it came from */
    const void *context; /* for vp_cursor_from_signal() */
} vp_interrupt;

/* The platform calls this, with the thread stopped; the core defines it. If it does so from another
 * thread, all that it says of "the calling thread" is meanwhile about the one that is stopped. */
void vp_on_interrupt(const vp_interrupt *interrupt);

typedef struct {
    uint64_t ns;      /* the CPU time that a sample taken here stands for; 0: take none */
    uint64_t lost_ns; /* passed while the clock could not interrupt, so no one knows where */
} vp_charge;

vp_charge vp_clock_charge(vp_clock *clock, const vp_interrupt *interrupt);
