/* How far chance may have moved the view's figures. A margin is two standard errors. */
#pragma once

#include "report/summary.h"

/* Variances, in nanoseconds squared. */
typedef struct {
    double *self, *total; /* by function */
    double *lines;        /* by frame */
} vp_margins;

/* On failure the arrays are NULL, and the summary has failed. */
vp_margins vp_find_margins(vp_summary *summary);
void vp_margins_free(vp_margins *margins);
uint64_t vp_margin_ns(const double *variances, vp_id id);
