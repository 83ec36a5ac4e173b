/* The threads being sampled, each in a numbered slot. */
#pragma once

#include "base/array.h"
#include "platform/threads.h"
#include "profile/records.h"
#include "recorder/clock.h"
#include "vmprof.h"

enum { VP_MAX_THREADS = 1 << 15 };

typedef struct {
    vp_sample sample;
    vmprof_labels labels;
} vp_held_sample;

/* The steps of an event loop in which a thread last ran and last slept; 0 is none. */
typedef struct {
    uint64_t number, cpu_ns;
    VP_ARRAY(vp_held_sample) held;
    uint64_t asleep_number, asleep_since_ns, asleep_until_ns;
    vmprof_labels asleep_labels;
} vp_step_notes;

/* What the collector alone keeps of a thread. */
typedef struct {
    vp_id id; /* in the output; 0 until it has a sample */
    char name[VP_THREAD_NAME_SIZE];
    bool gone, named_by_vm;
    uint64_t seen_ns, cpu_ns; /* when it was last looked at, and its CPU time then */
    uint64_t ran_ns;          /* when it was last found to have run */
    uint64_t tuned_ns, named_ns;
    unsigned tunings;
    vp_id stack, labels; /* of its latest sample on a CPU */
    vp_sample first;

    uint64_t off_ns;   /* spent off a CPU, and not yet charged to a stack */
    uint64_t delay_ns; /* the OS's count of its time ready to run, as far as it is charged */
    bool waiting;      /* `wait` is where it is, for as long as its CPU clock stands still */
    vp_sample wait;    /* the latest, with the time that is not yet written */
    uintptr_t holder;
    vp_step_notes step;
} vp_thread_notes;

typedef struct {
    uint64_t tid;
    _Atomic uintptr_t handle; /* 0 until known */
    atomic_bool ended;        /* it has said that it is ending, under `last_name` */
    char last_name[VP_THREAD_NAME_SIZE];
    atomic_bool watched; /* its waiting is recorded */
    atomic_uint walks;
    vp_clock clock;

    /* Its interrupts' own. */
    vp_stack_extent stack;
    bool sampled;
    uint64_t carried_ns, rest_ns;
    _Atomic uint64_t deferred_ns; /* for its next safe point */

    vp_thread_notes notes;
} vp_thread_slot;

typedef enum { VP_SLOT_FREE, VP_SLOT_CLAIMED, VP_SLOT_LIVE } vp_slot_phase;

typedef struct {
    atomic_uint used; /* no slot from here on has ever been claimed */
    atomic_uchar phases[VP_MAX_THREADS];
    _Atomic uint16_t likely[VP_MAX_THREADS]; /* the slot of a handle, by its hash */
    vp_thread_slot slots[VP_MAX_THREADS];
} vp_thread_table;

/* NULL unless the slot is live. Safe in a signal handler. */
static inline vp_thread_slot *vp_thread_at(vp_thread_table *table, uint32_t number) {
    bool live = number < VP_MAX_THREADS && atomic_load(&table->phases[number]) == VP_SLOT_LIVE;
    return live ? &table->slots[number] : NULL;
}

/* Whether this walk should look for its name: the first few do, and then one now and then. Safe in
 * a signal handler. */
static inline bool vp_thread_wants_name(vp_thread_slot *thread) {
    unsigned count = atomic_fetch_add_explicit(&thread->walks, 1, memory_order_relaxed);
    return !(count & (count - 1)) || count % 128 == 0;
}

/* The next live slot after `previous`, which is NULL at first. */
vp_thread_slot *vp_threads_next(vp_thread_slot *previous);
vp_thread_slot *vp_thread_with_handle(uintptr_t handle);

/* Gives a thread a slot and a clock. Its CPU time up to `from_ns` is not ours to account for. */
vp_thread_slot *vp_threads_add(uint64_t tid, uintptr_t handle, uint64_t from_ns);
/* Disposes of the CPU time that a thread will now never be sampled for. */
void vp_thread_settle(vp_thread_slot *thread, uint64_t cpu_ns);

/* For the collector. */
/* Finds the threads that began without telling us. Those of the `first` call began before us. */
void vp_threads_discover(bool first);
void vp_threads_remove(vp_thread_slot *thread);
