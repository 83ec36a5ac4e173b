/* Finds the same function in several profiles, even when its lines or install path moved. */
#pragma once

#include "profile/profile.h"

typedef struct {
    uint32_t count; /* matched functions are numbered from 1 to this */
    vp_id **of;     /* of[profile][function] is the number; 0 for function 0 */
    size_t profiles;
} vp_matching;

/* Functions match when their kind and name are equal, and so is the end of their path: the file's
 * name, with as many folders as it takes to tell apart the namesakes within each profile. Native
 * functions go by their library's name without its version. False when memory ran out. */
bool vp_match_functions(const vp_profile *const *profiles, size_t count, vp_matching *matching);
void vp_matching_free(vp_matching *matching);
