/* What the profiled program does that a recording must know of. */
#pragma once

#include <stdbool.h>

#include "base/ending.h"

/* Starts telling the core of the events below, and catches up with new libraries. It takes the
 * loader's lock. The first call comes before any other use of the platform. */
void vp_hooks_install(void);
void vp_hooks_remove(void);
/* Has vp_on_thread_end() called for the calling thread. */
void vp_hooks_watch_this_thread(void);
/* Whether a thread has been created that has yet to call vp_on_thread_start(). */
bool vp_thread_is_starting(void);
/* Whether the executable has a copy of this library of its own, and we are not it. */
bool vp_executable_has_other_copy(void);

/* ---- The core defines these ---- */

void vp_on_load(void);
void vp_on_thread_start(void);
void vp_on_thread_end(void);

void vp_before_fork(void);
void vp_after_fork_in_parent(void);
void vp_after_fork_in_child(void);

typedef struct {
    bool recording, door;
} vp_absence;

/* The program is about to do something that a process with a second thread may not. Gives what was
 * ended for it and can begin anew. */
vp_absence vp_on_need_to_be_alone(void);
/* Keeps errno. */
void vp_on_no_longer_alone(vp_absence absence);
/* The program is about to forbid itself system calls, which could be ours. */
void vp_on_sandbox(void);

/* These three are safe in a signal handler, and in the child of a vfork. */
bool vp_is_recording_process(void);
/* The program is about to end, though it may yet go on. */
void vp_on_ending(vp_ending ending, int code);
void vp_on_child_killed(uint32_t pid, int signal);
