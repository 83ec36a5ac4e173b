/* Where an executable or library lies in memory. Not for a signal handler. */
#pragma once

#include <stdint.h>

typedef struct {
    uintptr_t low, high;
    const char *path;
} vp_extent;

/* Of the one that holds `address`; empty if none does. */
vp_extent vp_extent_around(uintptr_t address);
