/* What only a reader can afford to find out about native frames. */
#pragma once

#include "profile/profile.h"

/* Gives functions the names of their source, turns addresses into lines and inlined frames where
 * debug information is at hand, and puts workers under their callers. Consumes `profile`, and gives
 * NULL when memory ran out. */
vp_profile *vp_profile_refine(vp_profile *profile, vp_error *error);
