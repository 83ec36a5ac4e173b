/* A door is a Unix socket with no file. It has the name of its thread, which is how a visitor finds
 * it; the name is random, so that nobody can take it first.
 *
 * The visitor sends a request with the descriptor of its file, and gets an answer. When it stops
 * sending, as it does by dying, the recording ends and it gets another. */
#pragma once

#include <sys/socket.h>

#include "platform/door.h"

#define VP_DOOR_PREFIX "vmprof:"
enum { VP_DOOR_NAME_SIZE = 16, VP_DOOR_VERSION = 1 };

typedef struct {
    uint64_t version;
    vp_visit visit;
} vp_door_request;

typedef union {
    struct cmsghdr header;
    char room[CMSG_SPACE(sizeof(int))];
} vp_door_attachment;

/* A socket that listens under the name, or else is connected to it; or -1. It never blocks. */
int vp_door_socket(const char *name, bool listens);
/* Who is at the other end. */
bool vp_door_peer(int line, struct ucred *peer);
/* Whether something can be read, or the other end has gone, in that time. */
bool vp_door_await(int line, int milliseconds);
