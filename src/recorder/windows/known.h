/* The program's threads during a recording, and how one of them is held still.
 *
 * One lock guards all of this, and whoever suspends a thread has it. So no suspended thread has it,
 * and only one is suspended at a time. Until it is released, its holder takes no other lock: not
 * the heap's, not the loader's and not that of the system's function tables. */
#pragma once

#include "base/map.h"
#include "platform/windows/win32.h"
#include "recorder/clock.h"

typedef struct {
    DWORD tid;
    HANDLE handle; /* which also keeps `tid` from being used again */
    const NT_TIB *block;
    vp_clock *clock; /* NULL until it is started */

    uint64_t cpu_ns, raw_ns; /* its CPU time, without and with what being held has cost it */
    uint64_t excused_ns;     /* how much more may be such cost */
    uint64_t moved_ns;       /* when `cpu_ns` was last found to have grown */

    /* The sampler's. */
    bool running; /* when it was last held */
    uint64_t polled_ns, polled_cpu_ns;
    uint64_t in_kernel_ns; /* when it was last found at work in a system call */
    uint64_t kernel_ns;    /* the system's count, as far as the ledger has it */
    int64_t delay_ns;
} vp_known_thread;

/* Finds the system's functions. It takes the loader's lock, once. */
void vp_known_prepare(void);
/* Whether CPU time is counted in cycles. If not, it grows in steps of vp_known_step_ns(). */
bool vp_known_counts_cycles(void);
uint64_t vp_known_step_ns(void);

void vp_known_open(void);
void vp_known_close(void);
/* The calling thread has begun, or is about to lose its thread-local storage. */
void vp_known_thread_starts(void);
void vp_known_thread_ends(void);

/* Gives the threads by id. */
vp_map *vp_known_lock(void);
void vp_known_unlock(void);

/* ---- Under the lock ---- */

/* NULL if it has gone, or is ours. */
vp_known_thread *vp_known_get(uint64_t tid);
void vp_known_forget(uint64_t tid);
uint64_t vp_known_read_cpu(vp_known_thread *thread);
uint64_t vp_raw_cpu_ns(HANDLE thread);

typedef enum {
    VP_IN_PROGRAM,
    VP_IN_SYSTEM_CALL, /* at work there, or blocked */
    VP_IN_LOCK_WAIT,
    VP_IN_WAIT_FOR_HANDLE,
    VP_IN_WAIT_FOR_HANDLES,
    VP_IN_OTHER_WAIT
} vp_whereabouts;

typedef struct {
    CONTEXT context;
    vp_whereabouts where;
} vp_held;

void vp_hold_prepare(void);
void vp_sleep_prepare(void);
/* Suspends it. NULL if it cannot be, and then there is nothing to release. */
const vp_held *vp_hold(vp_known_thread *thread);
void vp_hold_release(void);

/* ---- Anywhere ---- */

/* The thread that the caller holds, if any. */
vp_known_thread *vp_held_thread(void);
/* Of that thread, or else of the caller. */
const NT_TIB *vp_current_block(void);
/* Has no thread suspended again, or at least not `tid` until it starts anew. */
void vp_hold_no_more(void);
void vp_hold_spare(DWORD tid, bool spare);
