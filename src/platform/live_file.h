/* Files that other processes are appending to. */
#pragma once

#include <stdio.h>

#include "base/error.h"

/* Opens it for reading, and leaves others free to rename it. NULL on failure. */
FILE *vp_open_to_follow(const char *path);
/* Whether `path` now leads to another file than the open one, or that was emptied since read. */
bool vp_live_file_began_anew(FILE *file, const char *path);
/* Gives the file a new name, which must be free, and puts an empty one in its place. Where the
 * file system has hard links, `path` exists throughout. */
bool vp_live_file_set_aside(const char *path, const char *name, vp_error *error);
