#pragma once

#include <stdint.h>
#include <time.h>

#include "base/compiler.h"

/* In nanoseconds; 0 if there is no such clock. Safe in a signal handler. */
uint64_t vp_read_clock(clockid_t clock);

static inline struct timespec vp_timespec(uint64_t ns) {
    return (struct timespec){(time_t)(ns / VP_SECOND), (long)(ns % VP_SECOND)};
}
