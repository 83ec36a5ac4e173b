/* A listener's socket has the name of its thread, which is how `vmprof attach` finds it. The name
 * is random, so that nobody can take it first.
 *
 * The client sends a request with the descriptor of its file, and gets an answer. When it stops
 * sending, as it does by dying, the recording ends and it gets another. */
#pragma once

#include "platform/linux/socket.h"
#include "recorder/attach_listener.h"

enum { VP_LISTENER_VERSION = 1, VP_LISTENER_NAME_SIZE = 16 };

typedef struct {
    uint64_t version;
    vp_attach_request request;
} vp_attach_message;
