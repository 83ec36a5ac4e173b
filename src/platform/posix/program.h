/* Where this process's program is. */
#pragma once

#include <limits.h>
#include <stdbool.h>

/* Absolute, and without links. */
bool vp_executable_path(char path[PATH_MAX]);
/* As it was started: perhaps relative, or a link. */
const char *vp_started_path(void);

/* The library that `vmprof record` preloads. */
#define VP_PRELOAD_LIBRARY "libvmprof-preload.so"
