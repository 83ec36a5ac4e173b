/* A program that embeds Lua: each of two threads resumes a script, in a state of its own. */
#include <pthread.h>

#include <lauxlib.h>
#include <lualib.h>

static void *serve(void *path) {
    lua_State *state = luaL_newstate();
    luaL_openlibs(state);
    lua_State *coroutine = lua_newthread(state);
    int results, status = luaL_loadfile(coroutine, path);
    while (status == LUA_OK && lua_resume(coroutine, NULL, 0, &results) == LUA_YIELD) {
    }
    lua_close(state);
    return NULL;
}

int main(int argc, char **argv) {
    pthread_t thread;
    if (argc != 3 || pthread_create(&thread, NULL, serve, argv[1]))
        return 1;
    serve(argv[2]);
    return pthread_join(thread, NULL);
}
