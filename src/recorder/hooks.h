/* What the profiled program does that a recording must know of. Each platform has its own hooks. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "base/ending.h"

/* Starts telling the core of the events below, and catches up with new libraries. It takes the
 * loader's lock. The first call comes before any other use of the platform. */
void vp_hooks_install(void);
void vp_hooks_remove(void);
/* Has vp_on_thread_end() called for the calling thread. */
void vp_hooks_watch_this_thread(void);
/* Whether a thread has been created that has yet to call vp_on_thread_start(). */
bool vp_thread_is_starting(void);
/* Our own threads, as far as vp_threads_count() and vp_threads_list() include them. */
size_t vp_own_thread_count(void);
bool vp_thread_is_ours(uint64_t tid);

/* ---- The core defines these ---- */

void vp_on_load(void);
void vp_on_thread_start(void);
void vp_on_thread_end(void);
void vp_on_last_thread_end(void);

void vp_before_fork(void);
void vp_after_fork_in_parent(void);
void vp_after_fork_in_child(void);

/* These are safe in a signal handler, and in the child of a vfork. */
/* The program is about to end. After VP_ENDING_NONE it goes on after all. */
void vp_on_ending(vp_ending ending, int code);
void vp_on_child_killed(uint32_t pid, int signal);
