#pragma once

#include <mach/mach.h>
#include <stdbool.h>

/* Whether a suspended thread is known to be outside any system call. */
bool vp_is_between_calls(thread_act_t thread);
