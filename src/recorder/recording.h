/* What the program's threads and the collector share during a recording. */
#pragma once

#include "recorder/ring.h"
#include "recorder/threads.h"
#include "walk/code_cache.h"
#include "walk/walk.h"

typedef struct {
    unsigned flags;
    vp_clock_kind clock;
    unsigned thrift; /* looking for waits may take one part in so many of a core */

    _Atomic uint64_t lost_ns[VP_LOST_REASONS];
    _Atomic uint64_t truncated;
    /* What threads used after their last sample, or without ever getting one. The first samples of
     * other threads are a fair draw from that time, so they stand for it. */
    _Atomic uint64_t short_lives_ns;
    atomic_bool clock_refused;
    _Atomic uint64_t asking_tid; /* the thread that last asked something of the collector */

    /* The collector reads threads that may wake at any moment, so what it learns of an address is
     * kept apart until it has seen that they slept on. */
    vp_code_cache handlers_codes, collectors_codes;
    vp_queue queue;
    vp_thread_table threads;
    uint8_t copies[VP_CACHED_PAGES][VP_PAGE];
    vp_walk collectors_walk;
    vp_walk walks[]; /* one for each turn of the gate */
} vp_recording;

/* For the collector, and for those inside the gate. */
extern vp_recording *vp_shared;

extern vp_walk_client vp_ring_client;
void vp_begin_walk(vp_walk *walk, const vmprof_walk *given, vp_thread_slot *thread);
vp_sample_message *vp_walk_send(vp_walk *walk);

/* The id of the process that is being recorded; 0 when disabled. */
extern atomic_uint vp_recording_process;
/* How many more times sampling was stopped than started. */
extern atomic_uint vp_pauses;

/* All are safe in a signal handler. */
static inline void vp_count_lost(vp_lost_reason reason, uint64_t ns) {
    atomic_fetch_add_explicit(&vp_shared->lost_ns[reason], ns, memory_order_relaxed);
}

/* A thread whose clock works never uses this much CPU time between two samples. */
static inline uint64_t vp_longest_gap_ns(void) {
    return 2 * vp_shared->clock.period_ns + 8 * vp_shared->clock.tick_ns;
}

static inline uint64_t vp_take_short_lives(uint64_t most_ns) {
    uint64_t pooled = atomic_load(&vp_shared->short_lives_ns), taken;
    do
        taken = VP_MIN(pooled, most_ns);
    while (!atomic_compare_exchange_weak(&vp_shared->short_lives_ns, &pooled, pooled - taken));
    return taken;
}
