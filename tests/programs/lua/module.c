/* A C module that works, and calls back into Lua. */
#include <lauxlib.h>

__attribute__((noinline)) void crunch(void) {
    for (volatile int i = 0; i < 100000; i++) {
    }
}

__attribute__((noinline)) int dispatch(lua_State *state) {
    lua_call(state, 0, 0);
    return lua_gettop(state);
}

static int module_work(lua_State *state) {
    crunch();
    return lua_gettop(state);
}

static int module_each(lua_State *state) {
    return dispatch(state) / 2;
}

int luaopen_module(lua_State *state) {
    static const luaL_Reg functions[] = {{"work", module_work}, {"each", module_each}, {0}};
    luaL_newlib(state, functions);
    return 1;
}
