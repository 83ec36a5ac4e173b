/* The library that `vmprof record` loads into a Lua process, and that `require "vmprof"` finds. */
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "lua/codes.h"
#include "lua/host.h"
#include "lua/walk.h"
#include "platform/extent.h"

/* The little of Lua's public interface that we use, so that building needs no Lua. Its host
 * provides the symbols. */
typedef struct lua_State lua_State;
typedef struct {
    const char *name;
    int (*function)(lua_State *state);
} luaL_Reg;
extern const char lua_ident[];
void lua_createtable(lua_State *state, int items, int fields);
void lua_pushboolean(lua_State *state, int value);
void luaL_setfuncs(lua_State *state, const luaL_Reg *functions, int upvalues);
const char *luaL_optlstring(lua_State *state, int index, const char *otherwise, size_t *size);
double luaL_optnumber(lua_State *state, int index, double otherwise);
int luaL_error(lua_State *state, const char *format, ...);

static const char *native_name(const void *function, const char *symbol) {
    (void)function;
    return vp_lua.is_alone || !symbol || vp_starts_with(symbol, "lua") ? NULL : symbol;
}

static char description[32];

static vmprof_vm lua = {.size = sizeof lua,
                        .name = "lua",
                        .description = description,
                        .walk = vp_lua_walk,
                        .line = vp_lua_line,
                        .full_name = vp_lua_full_name,
                        .native_name = native_name};

/* False for a release whose structures we do not know. Any call after the first changes nothing. */
static bool attach(void) {
    static const char known[] = "$LuaVersion: Lua 5.4.";
    static atomic_flag attached = ATOMIC_FLAG_INIT;
    long release =
        vp_starts_with(lua_ident, known) ? strtol(lua_ident + strlen(known), NULL, 10) : 0;
    if (atomic_flag_test_and_set(&attached))
        return release >= 3;
    if (release < 3) {
        vmprof_add_caveat("Lua's frames are missing: they need Lua 5.4, from 5.4.3 on.");
        return false;
    }
    snprintf(description, sizeof description, "lua 5.4.%ld", release);
    lua.own_address = (const void *)(uintptr_t)lua_createtable;
    vp_extent module = vp_extent_around((uintptr_t)lua.own_address);
    vp_lua =
        (vp_lua_module){module.low, module.high, strstr(vp_base_name(module.path), "lua") != NULL};
    vmprof_register_vm(&lua);
    return true;
}

VMPROF_API void vmprof_adapter_start(void) {
    attach();
}

static int finish(lua_State *state, vmprof_result result) {
    return result == VMPROF_OK ? 0 : luaL_error(state, "%s", vmprof_error());
}

static int enable(lua_State *state) {
    const char *path = luaL_optlstring(state, 1, "profile.vmprof", NULL);
    return finish(state, vmprof_enable(path, luaL_optnumber(state, 2, VMPROF_DEFAULT_PERIOD), 0));
}

static int disable(lua_State *state) {
    return finish(state, vmprof_disable());
}

static int is_enabled(lua_State *state) {
    lua_pushboolean(state, vmprof_is_enabled());
    return 1;
}

VMPROF_API int luaopen_vmprof(lua_State *state) {
    static const luaL_Reg functions[] = {
        {"enable", enable}, {"disable", disable}, {"is_enabled", is_enabled}, {0}};
    if (!attach())
        return luaL_error(state, "vmprof needs Lua 5.4, from 5.4.3 on");
    lua_createtable(state, 0, 0);
    luaL_setfuncs(state, functions, 0);
    return 1;
}
