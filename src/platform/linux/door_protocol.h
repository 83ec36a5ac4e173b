/* A door is a line that has the name of its thread, which is how a visitor finds
 * it; the name is random, so that nobody can take it first.
 *
 * The visitor sends a request with the descriptor of its file, and gets an answer. When it stops
 * sending, as it does by dying, the recording ends and it gets another. */
#pragma once

#include "platform/door.h"
#include "platform/linux/line.h"

#define VP_DOOR_PREFIX "vmprof:"
enum { VP_DOOR_VERSION = 1 };

typedef struct {
    uint64_t version;
    vp_visit visit;
} vp_door_request;
