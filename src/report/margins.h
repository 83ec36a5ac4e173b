/* How far chance may have moved the view's figures. A margin is two standard errors. */
#pragma once

#include "report/summary.h"

/* Fills `margins`. Those of totals are NULL unless the options ask for them. */
void vp_find_margins(vp_summary *summary);
void vp_margins_free(vp_margins *margins);
uint64_t vp_margin_ns(const double *variances, vp_id id);
/* The same, but 0 for an input that does not say how it was sampled. */
uint64_t vp_known_margin_ns(const vp_summary *summary, const double *variances, vp_id id);
/* For a figure that has no variance of its own: the margin of a random half of the samples. */
uint64_t vp_widest_margin_ns(const vp_summary *summary);
