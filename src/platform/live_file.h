/* Files that other processes are appending to. */
#pragma once

#include <stdbool.h>
#include <stdio.h>

/* Whether `path` now leads to another file than the open one, or that was emptied since read. */
bool vp_live_file_began_anew(FILE *file, const char *path);
