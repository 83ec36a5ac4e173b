/* What `require "vmprof"` finds. */
#include "recorder/bindings.h"

/* The little of Lua's public interface that we use, so that building needs no Lua. Its host
 * provides the symbols. */
typedef struct lua_State lua_State;
typedef struct {
    const char *name;
    int (*function)(lua_State *state);
} luaL_Reg;
void lua_createtable(lua_State *state, int items, int fields);
void lua_pushboolean(lua_State *state, int value);
int lua_toboolean(lua_State *state, int index);
void luaL_setfuncs(lua_State *state, const luaL_Reg *functions, int upvalues);
const char *luaL_optlstring(lua_State *state, int index, const char *otherwise, size_t *size);
double luaL_optnumber(lua_State *state, int index, double otherwise);
int luaL_error(lua_State *state, const char *format, ...);

static int finish(lua_State *state, vmprof_result result) {
    return result == VMPROF_OK ? 0 : luaL_error(state, "%s", vmprof_error());
}

static int enable(lua_State *state) {
    const char *path = luaL_optlstring(state, 1, "profile.vmprof", NULL);
    double period = luaL_optnumber(state, 2, VMPROF_DEFAULT_PERIOD);
    return finish(state, vmprof_enable(path, period, lua_toboolean(state, 3) ? VMPROF_HEAP : 0));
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
    if (!vmprof_find_interpreters_("lua"))
        return luaL_error(state, "vmprof needs Lua 5.4, from 5.4.3 on");
    lua_createtable(state, 0, 0);
    luaL_setfuncs(state, functions, 0);
    return 1;
}
