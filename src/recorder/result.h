/* How public functions fail. */
#pragma once

#include "base/error.h"
#include "vmprof.h"

/* Leaves the message for vmprof_error(), and returns `result`. */
vmprof_result vp_refuse(vmprof_result result, const char *format, ...) VP_PRINTF(2, 3);
/* The same for an internal error, whose errno it restores. */
vmprof_result vp_refuse_with(const vp_error *error);
