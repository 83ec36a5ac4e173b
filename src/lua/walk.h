#pragma once

#include "vmprof.h"

/* The addresses of the module that holds Lua itself. Set before the first walk. */
extern uintptr_t vp_lua_module_low, vp_lua_module_high;

/* Safe in a signal handler. */
bool vp_lua_walk(vmprof_walk *walk);
