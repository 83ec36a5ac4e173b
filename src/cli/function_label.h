#pragma once

#include "base/buffer.h"
#include "profile/profile.h"

/* "name  file:line" for a terminal, in at most `width` columns. */
void vp_add_function_label(vp_buffer *text, const vp_profile *profile, vp_id function,
                           size_t width);
