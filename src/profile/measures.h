/* Each function's time in one run, with what is known of its uncertainty. */
#pragma once

#include "profile/profile.h"

/* For a view of the heap, "seconds" are mebibytes. */
typedef struct {
    double seconds;
    double variance; /* that sampling gives to `seconds` */
    /* From 0, if it runs all through the run, to 1, if it has a phase to itself. A machine whose
     * speed varies slows the first kind together with all else, and the second kind alone. */
    double burstiness;
} vp_measure;

typedef enum {
    VP_MEASURE_SELF,
    VP_MEASURE_TOTAL,
    VP_MEASURE_PART,
    VP_MEASURE_KINDS
} vp_measure_kind;

typedef struct {
    vp_measure whole;
    vp_measure *of[VP_MEASURE_KINDS]; /* by group, by group and by part */
} vp_measures;

typedef struct {
    const vp_id *of;
    size_t highest;
} vp_numbering;

/* `groups` numbers the functions, and `parts` the stacks. Must be freed even when memory ran out.
 */
bool vp_measure_run(const vp_profile *profile, bool wall, vp_numbering groups, vp_numbering parts,
                    vp_measures *measures);
void vp_measures_free(vp_measures *measures);
