#include "walk/detect.h"

#include "walk/cpython/cpython.h"
#include "walk/lua/lua.h"

bool vp_holds_interpreter(const vp_loaded_image *image, vp_memory_reader *memory) {
    return vp_cpython_is_in(image, memory) || vp_lua_is_in(image, memory);
}

vp_walker *vp_walker_for(const vp_loaded_image *image, vp_walk *walk, vp_error *problem) {
    *problem = (vp_error){0};
    if (vp_cpython_is_in(image, &walk->memory))
        return vp_cpython_open(image, walk, problem);
    return vp_lua_is_in(image, &walk->memory) ? vp_lua_open(image, walk, problem) : NULL;
}
