/* How far chance may have moved a view's times. The report's margins and the noise of a comparison
 * both come from here. Variances are in nanoseconds squared, or in bytes squared. */
#pragma once

#include "profile/profile.h"

/* A way to divide the run, in which each stack belongs to one part. */
typedef struct {
    const vp_id *part_of; /* by stack */
    double *variances;    /* by part */
} vp_partition;

/* The caller provides zeroed arrays. Functions with the same number in `group_of` count as one. */
typedef struct {
    const vp_id *group_of;
    size_t groups; /* the highest such number */
    double *self,
        *total; /* by group; the total of group 0 is the whole run's. `total` may be NULL */
    const vp_partition *partitions;
    size_t partition_count;
} vp_variances;

/* False when memory ran out. */
bool vp_estimate_variances(const vp_profile *profile, bool wall, const vp_variances *variances);

/* Half of the 95% interval. */
double vp_margin_of(double variance);
