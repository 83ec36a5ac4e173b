/* Recording without end: `vmprof record` with --rotate, --max-disk or --push. All of it happens
 * here, outside the program, whose processes only notice that their file was replaced. */
#pragma once

#include "cli/run.h"

extern const vp_option vp_rotation_options[];

bool vp_wants_rotation(const vp_arguments *arguments);
/* Runs the command to its end. `run` has its settings. Gives the exit status. */
int vp_record_rotating(const vp_arguments *arguments, vp_run *run);
