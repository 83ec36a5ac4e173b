/* A stall is a step that blocked an event loop. The collector cannot wait for one to end, so it
 * labels the samples with the step's number, as "#17", and the reader puts the length in its place.
 */
#pragma once

#include "profile/profile.h"

#define VP_STEP_SIGN '#'
/* Shorter steps are how a busy loop works, unless they sleep. */
#define VP_LONG_STEP_NS (10 * VP_MILLISECOND)
/* The value for one that is shorter. After a number, it says that the sample's own wait was. */
#define VP_BRIEF_STALL "briefly"

/* Consumes the profile, and gives one with the lengths. NULL on failure. */
vp_profile *vp_measure_stalls(vp_profile *profile, vp_error *error);
