/* How a process joins a run: it connects to the collector's socket, and sends one greeting. */
#pragma once

#include "recorder/settings.h"
#include "recorder/shared.h"

typedef enum {
    /* With the descriptor of its shared memory and, if it has one, of its "mem" file. */
    VP_GREETING_JOIN,
    /* With a descriptor that a limit on the size of files forbids it to make large enough. The
     * collector does that, and hangs up. */
    VP_GREETING_RESIZE,
    /* It has a collector of its own, on a thread. Each write of that one's follows, after its size
     * in 32 bits. A size of 0 asks whether all is written. The collector sends vp_relay_reply. */
    VP_GREETING_RELAY,
    /* The same, to go on after the program has closed the last one's socket. */
    VP_GREETING_RELAY_AGAIN,
} vp_greeting_kind;

/* One byte. */
typedef enum { VP_RELAY_ROTATED, VP_RELAY_WRITTEN } vp_relay_reply;

typedef struct {
    uint32_t version, kind;
    uint64_t token[2];
    vp_shared_capacity capacity;
} vp_greeting;

typedef struct {
    char path[40];
} vp_socket_name;

/* The collector listens at this path, which a process in another network namespace can reach, and
 * under the same name without its first slash, which one in another root folder can. */
static inline vp_socket_name vp_socket_name_of(const vp_collector_address *address) {
    vp_socket_name name = {"/tmp/.vmprof-0000000000000000"};
    for (int digit = 0; digit < 16; digit++)
        name.path[sizeof "/tmp/.vmprof-" - 1 + digit] =
            "0123456789abcdef"[address->name >> 4 * digit & 15];
    return name;
}

/* A socket that is connected to the collector, or -1. `trusted` says whether its user is known
 * beyond doubt, which it is not in some user namespaces. Safe in a signal handler. */
int vp_connect_to_collector(const vp_collector_address *address, bool *trusted);
/* Sends the greeting, with the descriptors that are not -1. */
bool vp_greet_collector(int socket, const vp_collector_address *address, vp_greeting_kind kind,
                        vp_shared_capacity capacity, int first, int second);
