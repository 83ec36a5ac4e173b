/* The threads of this process. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/error.h"

enum { VP_THREAD_NAME_SIZE = 64 };

/* The calling thread, as the OS and as the C library know it. Safe in a signal handler. */
uint64_t vp_thread_id(void);
uintptr_t vp_thread_handle(void);

/* The thread that the process began with. */
uint64_t vp_main_thread_id(void);

/* 0 once the thread has gone. Safe in a signal handler. */
uint64_t vp_thread_cpu_ns(uint64_t tid);

/* What is known to be the calling thread's own stack. Starts zeroed. */
typedef struct {
    uintptr_t low, high;
    uintptr_t gap; /* an unreadable page below `low`: what lies under it is another stack */
} vp_stack_extent;

/* Extends it down to `sp`, if that is on the same stack. Safe in a signal handler. */
void vp_stack_prove(vp_stack_extent *stack, uintptr_t sp);

void vp_own_thread_name(char name[VP_THREAD_NAME_SIZE]);

/* Runs `main` on a thread that takes no signals. There is one such thread at a time. */
bool vp_helper_start(void (*main)(void), vp_error *error);
/* Waits until the OS no longer lists it. */
void vp_helper_join(void);

/* ---- For the helper's thread ---- */

/* With the helper; 0 if unknown. Much cheaper than a listing. */
size_t vp_threads_count(void);
void vp_threads_list(void (*found)(uint64_t tid, void *context), void *context);

/* 0 if unknown. */
uintptr_t vp_thread_handle_of(uint64_t tid);
void vp_thread_name(uint64_t tid, char name[VP_THREAD_NAME_SIZE]);
/* How long it has been ready to run without a CPU, over its life; 0 if unknown. */
uint64_t vp_thread_delay_ns(uint64_t tid);

typedef struct {
    uintptr_t pc, sp;  /* 0 if unknown */
    uintptr_t futex;   /* 0 if it waits for something else */
    bool outside_call; /* it is in a page fault or stopped, and so at any instruction */

    /* Only if it is being kept stopped, as for a sample, until `release` is called. */
    const void *context;
    void (*release)(void);
} vp_sleep;

/* Looks at a thread whose CPU clock stands still. False if it is ready to run. */
bool vp_thread_sleeps(uint64_t tid, vp_sleep *sleep);
