#pragma once

#include "profile/profile.h"

/* Prints the report as `vmprof report` does without options. Gives the exit status. */
int vp_print_summary(const vp_profile *profile);
