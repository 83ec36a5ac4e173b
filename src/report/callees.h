/* Which calls take the time under a line of the user's code. */
#pragma once

#include "report/summary.h"

/* `weights` is the time to explain, by stack. Only what lies under each stack's owner is named. */
vp_callees vp_find_callees(vp_summary *summary, const uint64_t *weights);
/* The same for the view's time in one row of `own_lines`. */
vp_callees vp_callees_of_line(vp_summary *summary, vp_id owner);
/* "fit › build (_tree.so)", of those that take most of the time; "" if none does. */
const char *vp_say_callees(vp_summary *summary, const vp_callees *callees);
