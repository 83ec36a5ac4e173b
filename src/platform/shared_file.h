/* The file that all the processes of a run append to, as its launcher sees it. */
#pragma once

#include "base/error.h"
#include "base/text.h"

typedef struct {
    char path[VP_MAX_NAME];   /* absolute */
    char backup[VP_MAX_NAME]; /* where the file that was at `path` is kept; "" if nowhere */
} vp_shared_file;

/* Whether the path leads to a regular file, or to nothing. */
bool vp_can_be_shared(const char *path);
/* Puts an empty file at `path`, or with NULL in the temporary folder. */
bool vp_shared_file_create(vp_shared_file *file, const char *path, vp_error *error);
/* Drops the backup. */
void vp_shared_file_keep(vp_shared_file *file);
/* Removes the file, and puts the backup in its place. */
void vp_shared_file_discard(vp_shared_file *file);
/* Waits, for at most that long, until no process is recording to it. */
void vp_shared_file_await_writers(const vp_shared_file *file, uint64_t timeout_ns);
