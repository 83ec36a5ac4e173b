/* Turns the rings of some processes, and polls of their threads, into records for one sink. It is
 * the same in a process of its own and on a thread of the program's. Times are monotonic. */
#pragma once

#include "collector/stream.h"
#include "recorder/settings.h"
#include "recorder/threads.h"

struct vp_collector {
    /* The walk is first, so that its client can get from that to this. */
    vp_walk walk;
    vp_tracked_process *walked;
    uint8_t copies[VP_CACHED_PAGES][VP_PAGE];

    unsigned flags;
    uint64_t start_ns, asked_period_ns, first_period_ns;
    uint64_t period_ns; /* by now */
    vp_stream stream;
    VP_ARRAY(vp_tracked_process *) processes;
    uint64_t process_count;
    int64_t short_lives_ns; /* see short_lives.h */
    uint64_t ended_cpu_ns;  /* what the processes that have ended used */
    bool is_snapshot;       /* it makes only a few passes, so they need not be cheap */
    bool command_has_ended;
    bool has_paused_threads; /* in the latest pass */

    /* These may be NULL. One says a sentence to the user, and one samples the threads of a process
     * that has no recorder, just after they were polled. */
    void (*tell_user)(void *context, const char *sentence);
    void (*sample_from_outside)(void *context, vp_tracked_process *process);
    /* May be NULL too. Interrupts the paced threads of a recorded process, where perf is denied. */
    void (*interrupt_from_outside)(vp_tracked_process *process);
    void *context;

    /* The pace. */
    uint64_t interval_ns, flush_interval_ns, due_ns, flushed_ns, kept_up_ns;
    uint64_t renewed_ns, ran_and_waited_ns; /* when a thread was last new, or did both */
    uint64_t passed_ns, gap_ns; /* when the latest pass began, and how long after the one before */
    uint64_t
        short_lives_until_ns;   /* threads or processes that end within a few polls are expected */
    uint64_t misses_until_ns;   /* waits that no poll sees are expected */
    uint64_t mappings_until_ns; /* some process's mappings are expected to grow or shrink */
    uint64_t cost_ns;           /* of a pass, on average */
    unsigned budget;            /* polling may take one part in so many of a core */
    uint64_t own_cpu_ns, reported_own_cpu_ns, run_cpu_ns;
    uint64_t (*sampler_cpu_ns)(void); /* as vp_clock_kind.own_cpu_ns */

    /* For its walks of other processes. */
    _Atomic uint32_t walk_ring_next;
    vp_ring_reader walk_reader;
    uint64_t walk_ring_bytes[2 * (size_t)VP_LARGEST_RING_HALF / sizeof(uint64_t)];
    uint64_t message[VP_LARGEST_RING_HALF / sizeof(uint64_t) + 1];
};

/* NULL when memory ran out. */
vp_collector *vp_collector_new(const vp_settings *settings, const vp_clock_kind *clock,
                               vp_output *output);
/* Ends the recording of each process that is left. False if part could not be written. */
bool vp_collector_close(vp_collector *self, vp_error *error);
/* It takes over the target. NULL when memory ran out. */
vp_tracked_process *vp_collector_add(vp_collector *self, vp_target *target);

/* Does what is due, and gives the time at which more will be. */
uint64_t vp_collector_run(vp_collector *self);
/* Acts on what the processes have asked for. */
void vp_collector_answer(vp_collector *self);
/* Finishes those that have ended, without a pass over the others. */
void vp_collector_drop_ended(vp_collector *self);
/* Has a pass over every process, and makes all so far survive our death. */
void vp_collector_flush(vp_collector *self);
/* Goes on in another output, as if the recording began there. False when memory ran out. */
bool vp_collector_rotate(vp_collector *self, vp_output *output);

/* The collector's CPU time since the last call. */
uint64_t vp_collector_take_own_cpu(vp_collector *self);

/* The period by now, if the machine's clock could serve any. */
static inline uint64_t vp_wanted_period_ns(const vp_collector *self) {
    return self->period_ns > self->first_period_ns ? self->period_ns : self->asked_period_ns;
}

/* A time that a process has given, which cannot be in the future or long before the collector. */
static inline uint64_t vp_plausible_time(const vp_collector *self, uint64_t time_ns,
                                         uint64_t now_ns) {
    return time_ns <= now_ns && time_ns + 60 * VP_SECOND >= self->start_ns ? time_ns : now_ns;
}
