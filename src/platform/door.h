/* How `vmprof attach` gets into this process: a thread that sleeps until a visitor comes, and lets
 * in only this user and the administrator. target.h is the visitor's side. */
#pragma once

#include "base/error.h"
#include "base/text.h"

/* If it is set, and not to "" or "0", a process opens its door as it starts. */
#define VP_ATTACH_VARIABLE "VMPROF_ATTACH"

/* What a visitor wants recorded. */
typedef struct {
    double period;
    uint32_t flags;
} vp_visit;

typedef struct {
    enum { VP_VISIT_DONE, VP_VISIT_FAILED, VP_VISIT_BUSY } outcome;
    /* Why it failed; or where a recording that was there first goes, if that has a path. */
    char text[VP_MAX_NAME];
} vp_visit_answer;

/* Unless `lasting`, the door closes after one visit, or after some seconds without any. Needs the
 * session's lock. */
bool vp_door_open(bool lasting, vp_error *error);
/* Ends any visit, and waits until the OS no longer lists the thread. Without the session's lock.
 * Returns whether it was a lasting one. */
bool vp_door_close(void);
/* In the child of a fork, which gets a door of its own if its parent had a lasting one. */
void vp_door_after_fork(void);
/* 0 if the door is closed. */
uint64_t vp_door_thread(void);

/* ---- The core defines these, for the door's thread ---- */

/* `fd` is the visitor's file, and stays the caller's. */
void vp_on_visit(const vp_visit *visit, int fd, vp_visit_answer *answer);
void vp_on_visit_end(vp_visit_answer *answer);
void vp_on_door_closed(void);
