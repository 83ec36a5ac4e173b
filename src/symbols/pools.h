/* Puts the stacks of a library's worker threads under the line that gave them work. */
#pragma once

#include "profile/profile.h"

/* It also marks where workers only spin. False when memory ran out. */
bool vp_profile_join_pools(vp_profile *profile);
