/* A collector in a process of its own, as the command that started it sees it. In its own session,
 * it gets no signal from a terminal, and it stays for as long as any process of a run does. */
#pragma once

#include "recorder/settings.h"

typedef enum {
    VP_SERVE_RUN,      /* processes bring their rings to it */
    VP_SERVE_ATTACH,   /* it samples processes from outside */
    VP_SERVE_SNAPSHOT, /* the same, only until it has seen each thread once */
} vp_service_kind;

/* Starts zeroed, but for `tell_user`. */
typedef struct {
    void (*tell_user)(const char *sentence);
    uint32_t pid; /* 0 if there is none */
    int control;
} vp_service;

/* It appends to `output`, which stays the caller's. For a run, this fills in the collector's
 * address. Where a run's processes have to collect for themselves, it succeeds and starts nothing.
 */
bool vp_service_start(vp_service *self, vp_service_kind kind, vp_settings *settings, int output,
                      vp_error *error);
/* Passes on what it has had to say. */
void vp_service_hear(vp_service *self);
/* Has it go on in another file. */
void vp_service_rotate(vp_service *self, int output);
bool vp_service_attach(vp_service *self, uint32_t pid, bool with_children, vp_error *error);
/* Whether any process that it has attached to is still there. */
bool vp_service_has_processes(vp_service *self);
/* Has all written so far. Processes of a run get that long to end, and the result is whether some
 * have not, so that the collector stays for them. */
bool vp_service_finish(vp_service *self, uint64_t patience_ns);

/* The `vmprof` command's hidden first argument, by which a recording that a program has asked for
 * gets its collector. False if that is not what this is. */
bool vp_serve_program(const char *argument);
