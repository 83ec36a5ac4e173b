/* Sending profiles to the ingest API of Grafana Pyroscope. */
#pragma once

#include "cli/push/push_target.h"
#include "platform/folder.h"

typedef enum {
    VP_PUSH_SENT,
    VP_PUSH_LATER,   /* the server is down, busy or denies us, so other files would fail too */
    VP_PUSH_REFUSED, /* this file is unreadable, or the server will never take it */
} vp_push_result;

/* A rotated file that is marked as unsent loses the mark, or has it say how far it got.
 * `path` is a name in `folder`, unless that is NULL. */
vp_push_result vp_push_file(vp_push_target *target, const vp_folder *folder, const char *path,
                            vp_error *error);
