/* How `vmprof attach` has a prepared process record itself: a listener that sleeps until it is
 * asked, and answers only this user and the administrator. */
#pragma once

#include "base/error.h"
#include "base/text.h"

/* If it is set, and not to "" or "0", a process starts its listener as it starts. */
#define VP_ATTACH_VARIABLE "VMPROF_ATTACH"
/* The name of its first thread, and how that of its socket thread begins. */
#define VP_LISTENER_THREAD_NAME "vmprof-attach"
#define VP_LISTENER_PREFIX "vmprof:"

#define VP_ATTACH_IS_UNSUPPORTED                                                                   \
    "attaching to a running process works only on Linux: start the program under `vmprof record` " \
    "instead"

typedef struct {
    double period;
    uint32_t flags;
} vp_attach_request;

typedef struct {
    enum { VP_ATTACH_DONE, VP_ATTACH_FAILED, VP_ATTACH_BUSY } outcome;
    /* Why it failed; or where a recording that was there first goes, if that has a path. */
    char text[VP_MAX_NAME];
} vp_attach_answer;

/* Unless `lasting`, it ends after one session, or after some seconds without any. Needs the
 * session's lock. */
bool vp_listener_open(bool lasting, vp_error *error);
/* Ends any session, and waits until the OS no longer lists the thread. Without the session's lock.
 * Returns whether it was a lasting one. */
bool vp_listener_close(void);
/* 0 if there is none. */
uint64_t vp_listener_thread(void);
/* The second thread, which the first starts to hold its sockets; 0 if there is none. */
uint64_t vp_listener_socket_thread(void);

/* ---- The core defines these, for the listener's thread ---- */

/* `fd` is the file to record to, and stays the caller's. */
void vp_on_attach(const vp_attach_request *request, int fd, vp_attach_answer *answer);
void vp_on_detach(vp_attach_answer *answer);
