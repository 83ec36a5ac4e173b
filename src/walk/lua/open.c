/* Finds out which Lua a module holds, and makes its walker. */
#include <stdio.h>
#include <stdlib.h>

#include "base/text.h"
#include "platform/system.h"
#include "walk/lua/lua.h"

/* Every Lua has this function. LuaJIT has too, but is a different VM, and lacks the constant. */
static uintptr_t own_function(const vp_loaded_image *image, vp_memory_reader *memory) {
    return vp_loaded_image_symbol(image, memory, "lua_createtable");
}

bool vp_lua_is_in(const vp_loaded_image *image, vp_memory_reader *memory) {
    return vp_loaded_image_symbol(image, memory, "lua_ident") && own_function(image, memory);
}

static const char *native_name(vp_walker *self, vmprof_walk *walk, uintptr_t function,
                               const char *symbol) {
    (void)walk, (void)function;
    return ((vp_lua *)self)->is_alone || !symbol || vp_starts_with(symbol, "lua") ? NULL : symbol;
}

static void free_walker(vp_walker *self) {
    vp_lua *lua = (vp_lua *)self;
    if (lua->source_path.bytes) {
        vp_buffer_free(&lua->source_path);
        vp_buffer_free(&lua->source);
    }
    vp_pages_unmap(lua, sizeof *lua);
}

static const vp_walker_methods METHODS = {.walk = vp_lua_walk,
                                          .line = vp_lua_line,
                                          .full_name = vp_lua_full_name,
                                          .native_name = native_name,
                                          .free = free_walker};

/* Of Lua 5.4, or else 0. */
static long find_release(const vp_loaded_image *image, vp_memory_reader *memory) {
    static const char SERIES[] = "$LuaVersion: Lua 5.4.";
    char text[sizeof SERIES + 3] = "";
    vp_memory_read(memory, vp_loaded_image_symbol(image, memory, "lua_ident"), text,
                   sizeof text - 1);
    return vp_starts_with(text, SERIES) ? strtol(text + strlen(SERIES), NULL, 10) : 0;
}

vp_walker *vp_lua_open(const vp_loaded_image *image, vp_walk *walk, vp_error *problem) {
    enum { OLDEST_RELEASE = 3 };
    long release = find_release(image, &walk->memory);
    vp_lua *lua = release >= OLDEST_RELEASE ? vp_pages_map(sizeof *lua) : NULL;
    if (!lua) {
        vp_fail(problem,
                release >= OLDEST_RELEASE
                    ? "Lua's frames are missing, since there was no memory to read them."
                    : "Lua's frames are missing: they need Lua 5.4, from 5.4.3 on. Run the "
                      "program with `lua5.4`, or link it to that version.");
        return NULL;
    }
    snprintf(lua->description, sizeof lua->description, "lua 5.4.%ld", release);
    lua->base = (vp_walker){&METHODS, "lua", lua->description, own_function(image, &walk->memory)};
    lua->low = image->low;
    lua->high = image->high;
    lua->is_alone = strstr(vp_base_name(image->path), "lua") != NULL;
    return &lua->base;
}
