/* Where a writer's bytes go. */
#pragma once

#include <stddef.h>

#include "base/error.h"

/* One call is one append, which other processes never split. */
typedef struct vp_output vp_output;
struct vp_output {
    bool (*write)(vp_output *, const void *bytes, size_t size, vp_error *error);
};
