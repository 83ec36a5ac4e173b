/* Finds the coroutines that a thread is running, with no help from Lua or its host. All safe in a
 * signal handler. */
#pragma once

#include "lua/layout.h"

typedef struct {
    const vp_lua_state *state;
    uintptr_t error_jump;
} vp_lua_running;

typedef struct {
    vp_lua_running items[200]; /* innermost first; Lua refuses to nest any deeper */
    size_t count;
} vp_lua_states;

void vp_lua_find_states(vmprof_walk *walk, vp_lua_states *states);
/* An address in the C frame that entered the state. */
uintptr_t vp_lua_entry_of(vmprof_walk *walk, const vp_lua_state *copy);
