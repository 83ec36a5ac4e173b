/* Each function's time in one run, with what is known of its uncertainty. */
#pragma once

#include "profile/profile.h"

typedef struct {
    double seconds;
    double variance; /* that sampling gives to `seconds` */
    /* From 0, if it runs all through the run, to 1, if it has a phase to itself. A machine whose
     * speed varies slows the first kind together with all else, and the second kind alone. */
    double burstiness;
} vp_measure;

typedef struct {
    vp_measure whole;
    vp_measure *self, *total; /* by group */
} vp_measures;

/* `group_of` numbers the functions, up to `groups`. Must be freed even when memory ran out. */
bool vp_measure_run(const vp_profile *profile, bool wall, const vp_id *group_of, size_t groups,
                    vp_measures *measures);
void vp_measures_free(vp_measures *measures);
