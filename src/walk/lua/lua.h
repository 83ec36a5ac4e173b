/* The walker for Lua 5.4. It reads the VM only through its walk, and never in place. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"
#include "walk/image.h"
#include "walk/lua/layout.h"
#include "walk/walk.h"

bool vp_lua_is_in(const vp_loaded_image *image, vp_memory_reader *memory);
/* As vp_walker_for(), for a module that holds one. */
vp_walker *vp_lua_open(const vp_loaded_image *image, vp_walk *walk, vp_error *problem);

/* ---- The rest is for this folder ---- */

enum { VP_LUA_NAME_SIZE = 256 };

/* Where a thread last entered Lua, which saves most searches. Threads may share a hint, so it is
 * checked before use. */
typedef struct {
    _Atomic(const vp_lua_state *) state;
    atomic_uintptr_t entry;
} vp_lua_hint;

typedef struct {
    vp_walker base;
    char description[32];
    uintptr_t low, high; /* the module that holds it */
    bool is_alone;       /* there, and not linked in among a host's own functions */

    /* Both are caches, by a hash: of the thread, and of a C function that no table names. */
    vp_lua_hint hints[256];
    _Atomic(const void *) nameless[1024];

    /* For the collector: the latest source file, and the latest name that was found in one. */
    vp_buffer source_path, source;
    char full_name[VP_LUA_NAME_SIZE];
} vp_lua;

/* The walker that is making this walk. */
static inline vp_lua *vp_lua_of(vmprof_walk *walk) {
    return (vp_lua *)((vp_walk *)walk)->walker;
}

static inline bool vp_lua_holds(vmprof_walk *walk, uintptr_t address) {
    return address >= vp_lua_of(walk)->low && address < vp_lua_of(walk)->high;
}

typedef struct {
    const vp_lua_state *state;
    uintptr_t error_jump;
} vp_lua_running;

/* The coroutines that a thread is running. */
typedef struct {
    vp_lua_running items[200]; /* innermost first; Lua refuses to nest any deeper */
    size_t count;
} vp_lua_states;

/* These three are safe in a signal handler. */
bool vp_lua_walk(vp_walker *self, vmprof_walk *walk);
void vp_lua_find_states(vmprof_walk *walk, vp_lua_states *states);
/* An address in the C frame that entered the state. */
uintptr_t vp_lua_entry_of(vmprof_walk *walk, const vp_lua_state *copy);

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

/* Finds what a module, the globals or a registered metatable call the function. */
bool vp_lua_look_up_name(vp_lua_reader *reader, vp_lua_value function, char name[VP_LUA_NAME_SIZE]);
/* Copies at most `capacity - 1` bytes and a NUL, and returns how many bytes. */
size_t vp_lua_read_string(vmprof_walk *walk, const vp_lua_string *string, size_t offset, char *into,
                          size_t capacity);

/* For the collector: see vp_walker_methods. */
uint32_t vp_lua_line(vp_walker *self, const vmprof_code_info *code, uint32_t position);
const char *vp_lua_full_name(vp_walker *self, const vmprof_code_info *code);
