/* Divides runs among the calls that the user's code makes. A library's functions all change when
 * one such call does, so these calls are what a comparison can take to be independent. */
#pragma once

#include "base/map.h"
#include "profile/profile.h"

/* Both are numbers of a vp_matching. */
typedef struct {
    vp_id caller; /* the innermost function of the user's; 0 if the stack has none */
    vp_id callee; /* what that called, or 0; without a caller, the innermost function */
} vp_call;

/* Shared by the runs of a comparison. Calls are numbered from 1. */
typedef struct {
    VP_ARRAY(vp_call) list;
    vp_map numbers;
} vp_calls;

/* The number of each stack's call, for the caller to free; NULL when memory ran out. `is_users` is
 * indexed by the numbers in `match_of`. */
vp_id *vp_number_calls(vp_calls *calls, const vp_profile *profile, const vp_id *match_of,
                       const bool *is_users);
void vp_calls_free(vp_calls *calls);
