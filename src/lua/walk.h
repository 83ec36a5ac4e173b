#pragma once

#include "vmprof.h"

/* Safe in a signal handler. */
bool vp_lua_walk(vmprof_walk *walk);
