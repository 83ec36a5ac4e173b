/* What the findings about a share of the view's time have in common. */
#pragma once

#include "report/findings.h"

/* Gives the view's share of the whole run, or 0 if it is too little to speak of. */
double vp_importance_of_view(const vp_summary *summary);
/* A time stands out if it has this share of the view, and half of that even at the worst. */
bool vp_stands_out(const vp_summary *summary, uint64_t ns, uint64_t margin_ns, double share);
/* For a row of `own_lines`. */
uint64_t vp_margin_of_line(const vp_summary *summary, const vp_hot_line *line);
/* "42% of the CPU time" */
const char *vp_say_part(vp_summary *summary, uint64_t ns);
/* The finding is about `ns` under `frame`, and ranks by what `ranked_ns` is of the whole run. */
void vp_add_share_finding(vp_summary *summary, const char *id, uint64_t ranked_ns, uint64_t ns,
                          vp_id frame, const char *text);

/* Imports, garbage collection and shutdown. Call it after the findings about lines are made. */
void vp_notice_runtime(vp_summary *summary);
