/* The threads being sampled, each in a numbered slot. */
#pragma once

#include "platform/threads.h"
#include "recorder/clock.h"
#include "recorder/shared.h"

typedef struct {
    vp_clock clock;           /* which has the thread's id, and the slot's number as its token */
    _Atomic uintptr_t handle; /* 0 until known */
    atomic_bool watched;      /* its waiting is recorded */

    /* Only the thread's own interrupts use these. */
    bool sampled;
    uint32_t walks;
    vp_stack_extent stack;
    uint64_t carried_ns, rest_ns;
    _Atomic uint64_t deferred_ns; /* for its next safe point */
} vp_thread_slot;

/* A thread that has said that it is ending keeps its slot for as long as the OS lists it. */
typedef enum { VP_SLOT_FREE, VP_SLOT_CLAIMED, VP_SLOT_LIVE, VP_SLOT_ENDED } vp_slot_phase;

typedef struct {
    uint32_t capacity;
    atomic_uint used; /* no slot from here on has ever been claimed */
    atomic_uchar phases[VP_MAX_THREADS];
    _Atomic uint16_t likely[VP_MAX_THREADS]; /* the slot of a thread, by its id */
    vp_thread_slot *slots;
} vp_thread_table;

/* All need a read section, or the collector's thread, and are safe in a signal handler. */

/* NULL unless the slot is live. */
static inline vp_thread_slot *vp_thread_at(vp_thread_table *table, uint32_t number) {
    bool live = number < table->capacity && atomic_load(&table->phases[number]) == VP_SLOT_LIVE;
    return live ? &table->slots[number] : NULL;
}

/* Whether a thread's walk of this number should look for its name: the first few do, and then one
 * now and then. */
static inline bool vp_walk_wants_name(uint32_t number) {
    return !(number & (number - 1)) || number % 128 == 0;
}

/* The next live slot after `previous`, which is NULL at first. */
vp_thread_slot *vp_threads_next(vp_thread_slot *previous);
/* NULL unless it is live. */
vp_thread_slot *vp_thread_with_id(uint64_t tid);

/* Gives a thread a slot and a clock. Its CPU time up to `from_ns` is not ours to account for. */
vp_thread_slot *vp_threads_add(uint64_t tid, uintptr_t handle, uint64_t from_ns);
/* The same for one that began without telling us, unless it has a slot. Its CPU time so far counts
 * as lost, unless it `began_before` the recording. */
void vp_threads_adopt(uint64_t tid, bool began_before);
/* Tells the collector of the thread, or of a change to `watched`. */
void vp_thread_announce(vp_thread_slot *thread, uint64_t from_ns);
/* Frees the slot, if its thread has gone. */
void vp_threads_reap(uint32_t number);

/* Not for a signal handler. Adopts the threads that the OS lists. */
void vp_threads_discover(bool began_before);
