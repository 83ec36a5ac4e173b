/* Where this process's program is. */
#pragma once

#include <limits.h>

#include "base/error.h"

/* Absolute, and without links. */
bool vp_executable_path(char path[PATH_MAX]);
/* As it was started: perhaps relative, or a link. */
const char *vp_started_path(void);
/* The library that `vmprof record` preloads. */
bool vp_find_preload(char found[PATH_MAX], vp_error *error);
