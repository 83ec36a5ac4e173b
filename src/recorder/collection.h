/* The two ways in which a recording reaches a collector: one in another process, or one on a thread
 * of this one. */
#pragma once

#include "recorder/settings.h"
#include "recorder/shared.h"

/* All but `wake` need the session's lock. */
typedef struct {
    /* Gives zeroed memory to share, or NULL. */
    void *(*map)(const vp_settings *settings, vp_shared_capacity capacity, vp_error *error);
    /* Introduces the process, whose header is filled in, and has vp_begin_sampling() called. It may
     * make the path in `settings` absolute. */
    bool (*start)(vp_settings *settings, vp_error *error);
    /* Has vp_end_sampling() called, and then all written. False if part of it could not be. Unless
     * `waits`, it may return before that is known, and then needs no system call of the process. */
    bool (*stop)(bool waits, vp_error *error);
    /* Has the collector look at the header. False if it has gone. Safe in a signal handler. */
    bool (*wake)(void);
    /* The process is about to end, as its header says. Safe in a signal handler. */
    void (*flush)(vp_ending ending);
    /* For the child of a fork, once it has started or failed to. May be NULL. */
    void (*close_inherited)(void);
} vp_collection;

extern const vp_collection vp_thread_collection;

/* Picks the way for a recording that the program has asked for, and may start a process to collect
 * it. NULL on failure. */
const vp_collection *vp_choose_collection(vp_settings *settings, bool has_callbacks,
                                          vp_error *error);
/* Each platform's part of loading the library. False if another copy of it records this process. */
bool vp_is_leading_copy(void);
