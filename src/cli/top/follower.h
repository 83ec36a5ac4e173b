/* Keeps the last seconds of a file that is being recorded, through its rotations. */
#pragma once

#include <stdio.h>
#include <time.h>

#include "formats/vmprof/vmprof.h"
#include "platform/shared_file.h"

typedef struct {
    const char *path;
    uint64_t window_ns;
    const vp_shared_file
        *own; /* set if we record the file ourselves, and so must not trust its path */

    vp_profile *profile;       /* its samples are cut to the window */
    uint64_t start_ns, end_ns; /* of the window; 0 if the file has no times */
    bool ended;                /* every process has said so, or the file has stopped growing */

    FILE *file;
    vp_sink *sink;
    vp_vmprof_reader *reader;
    vp_buffer pending;
    uint64_t other_size; /* of a file in another format, when it was last loaded */
    unsigned updates_since_replaced;
    time_t last_growth;
} vp_follower;

/* Reads what is new. Start with the first three members set, and free it even on failure. */
bool vp_follower_update(vp_follower *follower, vp_error *error);
void vp_follower_free(vp_follower *follower);
