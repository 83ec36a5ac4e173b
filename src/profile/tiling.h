/* Lays each thread's samples end to end, so that its wall time in any window is that window's
 * length.
 *
 * A sample weighs a whole period, whatever came before it. So as they are recorded, samples overlap
 * in some places and leave gaps in others. Moving them a little changes no total. */
#pragma once

#include "profile/profile.h"

/* False when memory ran out. */
bool vp_tile_samples(vp_profile *profile);
