/* A running process that a command was pointed at. One that was prepared has a listener, and can be
 * asked to record itself. Any other is for a collector to sample from outside. */
#pragma once

#include "recorder/attach_listener.h"

typedef struct vp_attached vp_attached;

/* NULL, with the cause, unless it is a living process that this user may profile. */
vp_attached *vp_attached_open(uint32_t pid, vp_error *error);
/* That also ends any session. */
void vp_attached_close(vp_attached *self);

/* Whether it can be asked now: a process that is stopped would not answer. */
bool vp_attached_is_listening(vp_attached *self);
/* Asks a process that was not prepared to load the recorder and listen. False if it cannot be
 * asked. Otherwise it waits so long for that. */
bool vp_attached_load_recorder(vp_attached *self, uint64_t patience_ns);
/* Asks it to append to `output`, and waits so long for each answer. False if its listener cannot be
 * reached, as in another network namespace. */
bool vp_attached_begin_session(vp_attached *self, const vp_attach_request *request, int output,
                               uint64_t patience_ns, vp_attach_answer *answer);
bool vp_attached_session_goes_on(vp_attached *self);
void vp_attached_end_session(vp_attached *self, vp_attach_answer *answer);

/* As vp_remote_locate(). */
const char *vp_attached_locate(vp_attached *self, const char *path);

/* Becomes the command, with a listener in it and in its children. It returns only on failure. */
void vp_become_attachable(char *const *command, vp_error *error);
