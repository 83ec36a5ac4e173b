/* The memory that a recorded process shares with its collector: this header, a status for each
 * thread, the ring, and a JIT's unwind tables. The process may have written anything here, so the
 * collector checks what it reads, and never waits for it. */
#pragma once

#include "base/error.h"
#include "profile/records.h"
#include "recorder/ring.h"
#include "walk/generated.h"

/* It changes whenever this layout or a message's does. */
enum { VP_SHARED_VERSION = 3 };

enum { VP_MAX_THREADS = 1 << 15, VP_LARGEST_RING_HALF = 1 << 20 };

/* Not a flag, so that stray bytes are unlikely to spell it. */
enum { VP_CLOSED = 0x636c6f73 };

typedef struct {
    /* The recorder sets these before the collector learns of it. */
    uint32_t pid, parent_pid;
    uint64_t start_ns, start_cpu_ns;
    uint64_t label_table;        /* the address of its vp_label_table */
    uint64_t call_status_offset; /* from a thread's handle to its vp_call_status; 0 if none */
    /* Its arguments and executable, for a process that has ended before the collector can ask. */
    char arguments[256], executable[1024];

    _Atomic uint64_t lost_ns[VP_LOST_REASONS];
    /* Where the clock is not fair: what threads used after their last sample, or without ever
     * getting one. The first samples of other threads are a fair draw from that time, so they stand
     * for it. */
    _Atomic uint64_t short_lives_ns;
    struct {
        _Atomic uint64_t resident_bytes, dropped_blocks, dropped_frees; /* as in vp_heap_status */
    } heap;
    atomic_uint paused, clock_refused;
    atomic_int signal;  /* that the clocks are to send */
    atomic_int forking; /* children that have yet to join the run */

    /* The process is about to end, though an exec may yet fail. */
    atomic_uint ending;
    atomic_int code;
    _Atomic uint64_t end_ns, end_cpu_ns;
    atomic_uint closed; /* VP_CLOSED once the recording has ended, though the process may go on */

    /* The recorder counts a request, and the collector catches up once it has acted on all above.
     */
    atomic_uint asked, answered;
    _Atomic uint64_t asking_tid;

    /* The collector sets these. */
    _Atomic uint64_t period_ns, wait_period_ns;
    atomic_uint perf_clocks;        /* how many it has open for this process */
    _Atomic uint64_t clockless_tid; /* a thread that it has found without a clock */
    vp_jit_hints jit_hints;
    vp_error failure; /* why the profile could not be written, if its message is not empty */

    _Atomic uint32_t ring_next;
} vp_shared_header;

/* By the thread's slot. */
typedef struct {
    _Atomic uint64_t accounted_ns; /* its CPU time, as far as that is sampled or counted as lost */
    _Atomic uint64_t perf_tid;     /* the collector puts its id here while its perf clock is on */
    _Atomic uint64_t perf_period_ns;
} vp_thread_status;

/* A thread keeps this in its own storage, where writing needs no read section. */
typedef struct {
    volatile uint64_t began_ns, ended_ns; /* of its latest timed call */
    uint64_t period_ns;                   /* a call that lasts this long is sure to be reported */
    uint64_t clock_reads;
    /* It has made a call that a pause could cut short, and that no hook can finish. */
    volatile uint64_t must_not_pause;
} vp_call_status;

#define VP_SHORTEST_WAIT_PERIOD_NS (990 * VP_MICROSECOND)

static inline bool vp_is_in_call(const vp_call_status *status) {
    return status->began_ns > status->ended_ns;
}

typedef struct {
    uint32_t threads, ring_half;
} vp_shared_capacity;

/* Where one party has it mapped. */
typedef struct {
    vp_shared_capacity capacity;
    vp_shared_header *header;
    vp_thread_status *threads;
    vp_ring ring;
    vp_jit_tables *jit_tables;
} vp_shared;

static inline size_t vp_shared_size(vp_shared_capacity capacity) {
    return sizeof(vp_shared_header) + capacity.threads * sizeof(vp_thread_status) +
           2 * (size_t)capacity.ring_half + sizeof(vp_jit_tables);
}

/* The ring comes before the statuses, so that its first messages share the header's page. */
static inline vp_shared vp_shared_at(void *memory, vp_shared_capacity capacity) {
    vp_shared_header *header = memory;
    uint8_t *ring = (uint8_t *)(header + 1);
    vp_thread_status *threads = (vp_thread_status *)(ring + 2 * (size_t)capacity.ring_half);
    return (vp_shared){capacity,
                       header,
                       threads,
                       {&header->ring_next, ring, capacity.ring_half},
                       (vp_jit_tables *)(threads + capacity.threads)};
}

/* A thread whose clock works never uses this much CPU time between two samples. */
static inline uint64_t vp_longest_gap_ns(uint64_t period_ns, uint64_t tick_ns) {
    return 2 * period_ns + 8 * tick_ns;
}

/* Gives up after a few tries, since the other party could keep changing the count. */
static inline uint64_t vp_take_short_lives(vp_shared_header *header, uint64_t most_ns) {
    uint64_t pooled = atomic_load(&header->short_lives_ns);
    for (int tries = 0; tries < 8; tries++) {
        uint64_t taken = VP_MIN(pooled, most_ns);
        if (atomic_compare_exchange_strong(&header->short_lives_ns, &pooled, pooled - taken))
            return taken;
    }
    return 0;
}
