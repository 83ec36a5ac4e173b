/* Beginning and ending recordings, on the program's threads. */
#pragma once

#include "recorder/collection.h"
#include "recorder/lock.h"

/* How long a program that is ending waits for a collector that is stuck, as on a dead disk. */
#define VP_PATIENCE_NS (3 * VP_SECOND)

/* Held while a recording begins or ends, a VM registers, or the process forks. */
extern vp_lock vp_session_lock;
/* Held while we go through the loader's list of modules, and while the process forks: the child
 * would find the loader's own lock held for ever. It is taken after the session's. */
extern vp_lock vp_loader_lock;

/* Those of the latest recording. */
typedef struct {
    vp_settings settings;
    const vp_collection *collection;
    /* The program does not know that we have ended its recording, and may yet do so itself. */
    bool ended_unasked;
    /* A seccomp filter would punish the calls by which a process joins the run. */
    atomic_bool cannot_join;
} vp_session_state;

extern vp_session_state vp_session;

/* ---- These need the session's lock ---- */

/* By the settings and the collection above. */
bool vp_session_start(vp_error *error);
/* False if part of the recording could not be written. `ending` is what the profile will say. */
bool vp_session_stop(vp_ending ending, bool waits, vp_error *error);
/* The hooks stay for as long as a recording or one of these needs them. */
void vp_session_retain_hooks(void);
void vp_session_release_hooks(void);

/* What passes from the preloaded copy of the recorder to one that the program loads. */
typedef struct {
    vp_shared shared;
    unsigned described;
    const struct vp_block_table *blocks;
} vp_handover;

vp_handover vp_session_hand_over(void);
bool vp_session_take_over(const vp_handover *handover, vp_error *error);

/* ---- For a collection, on the thread that the platform's clocks need ---- */

bool vp_begin_sampling(uint64_t starter_tid, uintptr_t starter_handle, vp_error *error);
void vp_end_sampling(void);

/* ---- Anywhere, during a recording ---- */

/* Catches up with the modules that the program has loaded. It takes the loader's lock. */
void vp_follow_loader(void);
/* Waits, for at most that long, until the collector has acted on the header. False if it has not.
 * Safe in a signal handler. */
bool vp_ask_collector(uint64_t timeout_ns);
