#pragma once

#include <stdbool.h>

/* Loads a library and calls its vmprof_adapter_start(). */
bool vp_start_adapter(const char *path);

/* `folder` is where this library and its adapters are. */
void vp_start_cpython(const char *folder);
