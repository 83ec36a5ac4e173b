/* The clocks that interrupt each thread as it uses CPU time. Each platform has its own. */
#pragma once

#include <stdatomic.h>
#include <stdint.h>

#include "base/error.h"

/* One thread's clock. Starts zeroed. */
typedef struct {
    uint64_t tid;
    uint32_t token;   /* names the thread to vp_on_interrupt() */
    atomic_int timer; /* the platform's handle plus one; 0 for none */

    /* The ledger, which the thread's own interrupts keep. */
    _Atomic uint64_t read_ns; /* the CPU time up to which it is kept */
    uint64_t kernel_ns;       /* on Windows: spent in the kernel, and not yet charged to a sample */

    /* Only on Linux. */
    int64_t owed_ns; /* how much of that no sample stands for; negative if they stand for more */
    int64_t left_ns; /* the same, just after the last sample */
    uint64_t user_ticks_ns, system_ticks_ns;
    uint64_t due_in_ns;  /* ticks until its next sample, at a period of more than a tick */
    uint64_t skipped_ns; /* how much of that its timer was set to let pass */
    uint64_t perf_period_ns;
    uint32_t perf_signals, user_ticks_in_a_row, sleeps, samples_awake;
    bool is_paused; /* pauses stand in for its perf clock, and sample time in the kernel too */
} vp_clock;

/* What the clocks of a recording are. */
typedef struct {
    const char *name;
    _Atomic uint64_t period_ns; /* no shorter than the machine can serve */
    uint64_t tick_ns;           /* the longest that a busy thread waits for its first interrupt */

    /* Only on Linux. */
    bool is_fair;  /* any moment of a thread's life has the same chance of a sample */
    bool perf;     /* the collector may add a perf clock to a busy thread */
    bool no_timer; /* the kernel's own timers could interrupt a call, so they are not used */

    /* Only where a thread of the platform's suspends or signals the others. */
    bool unannounced;             /* a new thread is unknown until the collector has found it */
    bool coarse;                  /* a thread may run a little without its CPU time growing */
    uint64_t (*own_cpu_ns)(void); /* what that thread has used */
} vp_clock_kind;

/* `perf` says whether the collector may open perf clocks. Where the collector has a thread, that
 * calls the first. */
bool vp_clocks_begin(uint64_t asked_period_ns, bool perf, vp_clock_kind *kind, vp_error *error);
void vp_clocks_end(void);
/* Takes back, if it can, the means by which the clocks interrupt the program. False if the program
 * has them for good. */
bool vp_clocks_restore(void);

/* Starts a clock that costs nothing while its thread is idle, and may be slower than was asked.
 * CPU time before `from_ns` is never charged. */
bool vp_clock_start(vp_clock *clock, uint64_t tid, uint32_t token, uint64_t from_ns);
void vp_clock_stop(vp_clock *clock);

/* ---- In the signal handler ---- */

typedef struct {
    uint32_t token;      /* unless it is from a perf clock, which knows of none */
    const void *context; /* for vp_cursor_from_signal() */
    bool from_perf;
    /* The collector has paused the thread in place of a perf clock, for so many periods' worth. */
    bool from_pause;
    uint32_t periods;
    /* The core fills these in, for its thread. */
    bool perf_is_on;
    uint64_t perf_period_ns;
} vp_interrupt;

/* The platform calls this, with the thread stopped; the core defines it. If it does so from another
 * thread, all that it says of "the calling thread" is meanwhile about the one that is stopped. */
void vp_on_interrupt(const vp_interrupt *interrupt);

typedef struct {
    uint64_t ns;      /* the CPU time that a sample taken here stands for; 0: take none */
    uint64_t lost_ns; /* passed while the clock could not interrupt, so no one knows where */
} vp_charge;

vp_charge vp_clock_charge(vp_clock *clock, const vp_interrupt *interrupt);
/* For CPU time that was sampled without an interrupt. */
static inline void vp_clock_deduct(vp_clock *clock, uint64_t ns) {
    clock->owed_ns -= (int64_t)ns;
}
/* Has the clock interrupt again: when a sample is due, or else `at_next_tick`. */
void vp_clock_rearm(vp_clock *clock, bool at_next_tick);
void vp_clocks_set_period(uint64_t period_ns);
