/* Joins samples to the web requests that they served. */
#pragma once

#include "base/map.h"
#include "profile/profile.h"

/* The function of python/vmprof/_requests.py that awaits a Starlette endpoint. */
#define VP_ENDPOINT_CALLER "await_endpoint"

/* The value of the set's route label; NULL if it has none. Equal routes are one pointer. */
static inline const char *vp_route_in(const vp_profile *profile, vp_id labels) {
    return vp_label_value(profile, labels, VP_LABEL_ROUTE);
}

/* Fills an empty map for vp_request_of(). False when memory ran out. */
bool vp_index_requests(const vp_profile *profile, vp_map *index);
/* NULL if the sample served no request, or one that the profile does not hold the end of. */
const vp_request *vp_request_of(const vp_profile *profile, const vp_map *index,
                                const vp_sample *sample);

/* A request's route is not known while the first middleware runs. This labels those samples too.
 * False when memory ran out. */
bool vp_label_request_samples(vp_profile *profile);
