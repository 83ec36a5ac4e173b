/* What changed between two sets of runs, and whether it is more than noise.
 * docs/reference/comparing.md explains the method. */
#pragma once

#include "profile/match.h" /* vp_match_functions(), which pairs functions across profiles */

/* Times are seconds, and sizes are mebibytes, averaged over the runs of a side. */
typedef struct {
    double before, after;
    double excess; /* the change that is left when the machine's drift is taken out */
    double noise;  /* the largest excess that chance explains */
    double margin; /* half the 95% interval that sampling alone gives to `after - before` */
    bool significant;
} vp_change;

/* A function, in the last run that has it. */
typedef struct {
    const vp_profile *profile;
    vp_id id;
} vp_compared_function;

typedef struct {
    vp_id match; /* its number in the comparison's matching */
    vp_compared_function function;
    bool is_users, is_group; /* the latter is a marker of --group-by */
    vp_change self, total;
    /* Its total, less what is attributed to its callees. Each stack is attributed to the innermost
     * of the user's functions that changed, or failing that to the innermost of any that did. */
    vp_change attributed;
    /* The library's function in which most of that change is; its `id` is 0 if there is none. */
    vp_compared_function cause;
} vp_function_change;

typedef struct {
    vp_matching matching;
    vp_metric metric;
    vp_change whole;
    double drift;    /* the factor by which the machine seems to have scaled every time; or 1 */
    double slowdown; /* the net change that is beyond noise, as a share of `whole.before` */
    /* Those with a change attributed to them, then by own time, then by total, then the rest. */
    VP_ARRAY(vp_function_change) functions;
} vp_comparison;

typedef struct {
    size_t before, after; /* how many runs each side has; at least one */
    bool wall;
    bool shares_only; /* the runs differ in length, so any drift is taken out */
} vp_compare_options;

/* `runs` holds those before and then those after, and must outlive the comparison. False when
 * memory ran out. */
bool vp_compare(const vp_profile *const *runs, vp_compare_options options,
                vp_comparison *comparison);
/* The one of its changes by which a function is ranked and spoken of. */
const vp_change *vp_headline_change(const vp_function_change *change);
void vp_comparison_free(vp_comparison *comparison);
