/* A function's total time counts each sample once, however often the function is on its stack. */
#pragma once

#include "profile/profile.h"

/* By stack: whether its innermost function is none of its callers. Functions are the same when
 * `group_of` gives them one number, at most `groups`. The caller frees it; NULL without memory. */
bool *vp_outermost_calls(const vp_profile *profile, const vp_id *group_of, size_t groups);
