/* The state of a collector's process, for the files that make up its loop. */
#pragma once

#include "collector/linux/control.h"
#include "collector/linux/family.h"

/* A process that has connected: one whose greeting has yet to come, or a relay. */
typedef struct {
    int socket; /* -1 once a relay has hung up */
    uint32_t pid;
    uint64_t since_ns;
    bool is_relay;
    vp_recording_file file; /* that a relay's writes go to */
    vp_buffer pending;
} vp_connection;

typedef struct {
    vp_service_kind kind;
    vp_settings settings;
    vp_recording_file files[2], *file; /* one is free for the next of a rotation */
    vp_remote_context context;         /* which has no collector until it has a process */
    vp_family family;
    VP_ARRAY(vp_connection *) connections;
    int listeners[2], control;
    bool has_had_process, told_of_failure;
} vp_server;

/* NULL when memory ran out. */
vp_collector *vp_server_collector(vp_server *self);
void vp_server_close_collector(vp_server *self);
void vp_server_tell_of_failure(vp_server *self, const vp_error *error);

/* Takes all the connections that have come, and reads what has come on each. Returns whether any
 * was new. */
bool vp_server_welcome(vp_server *self);
bool vp_server_has_relays(const vp_server *self);
/* Has each relay connect again. */
void vp_server_rotate_relays(vp_server *self);
