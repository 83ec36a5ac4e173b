/* What the program's threads use during a recording. */
#pragma once

#include "recorder/labels.h"
#include "recorder/messages.h"
#include "recorder/shared.h"
#include "recorder/threads.h"

typedef struct {
    unsigned flags;
    vp_clock_kind clock;
    vp_shared shared;
    vp_sender sender;
    /* A collector in another process is told of each module before a stack names it. */
    void (*announce_module)(uint32_t module);

    /* A collector on a thread reads threads that may wake at any moment, so what it learns of an
     * address is kept apart until it has seen that they slept on. */
    vp_code_cache handlers_codes, collectors_codes;
    atomic_bool announced_labels[VP_LABEL_TABLE_SIZE];

    /* Handlers borrow these, since they have little stack. */
    unsigned walk_count;
    atomic_uint borrowed_walks; /* a bit for each */
    vp_walk *walks;

    vp_thread_table threads;
} vp_recorder_state;

/* For those in a read section, and for a collector on a thread. */
extern vp_recorder_state *vp_recorder;

/* The id of the process that is being recorded; 0 when disabled. */
extern atomic_uint vp_recording_process;
/* How many more times sampling was stopped than started. */
extern atomic_uint vp_pauses;

/* How often threads sample their own waits; 0 if they do not. */
extern _Atomic uint64_t vp_wait_period_ns;
/* A sandbox would punish vp_memory_copy(). */
extern atomic_bool vp_copying_is_fatal;

/* All are safe in a signal handler. */

typedef struct {
    uint64_t began_ns, ended_ns;
    uintptr_t function;       /* that was called */
    uintptr_t lock;           /* what it waited on, or 0 */
    uint64_t wait_ns, cpu_ns; /* the weights of its samples off a CPU and on one; 0 for none */
    bool has_slept;
} vp_timed_call;

/* In a read section: samples the calling thread, which has just returned from the call. Gives how
 * long it should then be left alone. */
uint64_t vp_sample_call(const vp_timed_call *call);

/* False in the child of a vfork, or of a fork that the C library did not make. */
bool vp_is_recording_process(void);

static inline void vp_count_lost(vp_lost_reason reason, uint64_t ns) {
    atomic_fetch_add_explicit(&vp_recorder->shared.header->lost_ns[reason], ns,
                              memory_order_relaxed);
}

/* Sends the set to the collector, once. The caller is in a read section. */
void vp_announce_labels(vmprof_labels labels);

/* For a walk of this process's threads, in place or by a collector on a thread. */
vp_walk_setup vp_own_walk_setup(bool in_place);

/* These need a read section. The first gives NULL if all are in use. */
vp_walk *vp_borrow_walk(void);
void vp_return_walk(const vp_walk *walk);
/* As vp_walk_thread() for the calling thread, and then announces what the stack names. */
bool vp_walk_own_thread(vp_walk *walk, vp_thread_slot *thread, vp_cursor *cursor, bool interrupted);
