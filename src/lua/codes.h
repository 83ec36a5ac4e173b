/* Lua's functions as code objects. */
#pragma once

#include "lua/layout.h"

/* What a code object's line table holds: this, then the proto's absolute lines, its steps, and the
 * line of source that defines it if Lua has the source. It may be unaligned. */
typedef struct {
    uint32_t absolute_count, step_count, definition_size;
    uint8_t parameter_count;
    bool has_children, is_file;
} vp_lua_details;

/* One walk's reading of one state. */
typedef struct {
    vmprof_walk *walk;
    const void *registry;
    const vp_lua_string *source; /* the latest, since frames tend to share it */
    uint64_t source_hash;
} vp_lua_reader;

/* These are safe in a signal handler. Each gives 0 when the recording has no more room. */

vmprof_code vp_lua_code_of(vp_lua_reader *reader, const void *closure, const void *address,
                           const vp_lua_proto *proto);
/* Also 0 if no module or metatable has a name for it. */
vmprof_code vp_lua_code_of_c(vp_lua_reader *reader, vp_lua_value function, const void *body);
/* `info` is a constant. */
vmprof_code vp_lua_constant_code(vmprof_walk *walk, const vmprof_code_info *info);

enum { VP_LUA_NAME_SIZE = 256 };

/* Finds what a module, the globals or a registered metatable call the function. */
bool vp_lua_look_up_name(vp_lua_reader *reader, vp_lua_value function, char name[VP_LUA_NAME_SIZE]);
/* Copies at most `capacity - 1` bytes and a NUL, and returns how many bytes. */
size_t vp_lua_read_string(vmprof_walk *walk, const vp_lua_string *string, size_t offset, char *into,
                          size_t capacity);

/* For the collector: see vmprof_vm. */
uint32_t vp_lua_line(const vmprof_code_info *code, uint32_t position);
const char *vp_lua_full_name(const vmprof_code_info *code);
