/* What is known of the Lua in this process. Set before the first walk. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

typedef struct {
    uintptr_t low, high; /* the module that holds it */
    bool is_alone;       /* there, and not linked in among a host's own functions */
} vp_lua_module;

extern vp_lua_module vp_lua;

static inline bool vp_lua_holds(uintptr_t address) {
    return address >= vp_lua.low && address < vp_lua.high;
}
