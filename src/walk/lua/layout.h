/* The private structures of Lua 5.4.3 and later 5.4 releases, as far as we read them. Lua installs
 * no header for them. Pointers lead into the VM: follow them only with VP_LUA_READ. */
#pragma once

#include "vmprof.h"

#define VP_LUA_READ(walk, address, into) vmprof_walk_read(walk, address, into, sizeof *(into))
/* `pointer + count`, which C does not allow for a pointer that may be garbage. */
#define VP_LUA_STEP(pointer, count)                                                                \
    ((const void *)((uintptr_t)(pointer) + (uintptr_t)(count) * sizeof *(pointer)))

/* An object's type. A value that refers to an object adds VP_LUA_OBJECT. */
enum {
    VP_LUA_SHORT_STRING = 4,
    VP_LUA_TABLE = 5,
    VP_LUA_CLOSURE = 6,
    VP_LUA_THREAD = 8,
    VP_LUA_PROTO = 10,
    VP_LUA_LIGHT_C_FUNCTION = 22,
    VP_LUA_C_CLOSURE = 38,
    VP_LUA_OBJECT = 64
};

typedef struct {
    _Alignas(double) const void *pointer; /* or a number */
    _Alignas(double) uint8_t type;
} vp_lua_value;

/* Its bytes follow it. */
typedef struct {
    const void *next;
    uint8_t type, marked, extra, short_size;
    unsigned hash;
    size_t long_size;
} vp_lua_string;

typedef struct {
    _Alignas(double) const void *pointer;
    _Alignas(double) uint8_t type;
    uint8_t key_type;
    int next;
    const vp_lua_string *key;
} vp_lua_node;

typedef struct {
    const void *next;
    uint8_t type, marked, flags, node_count_log2;
    unsigned array_limit;
    const void *array;
    const vp_lua_node *nodes;
} vp_lua_table;

/* Each instruction has a byte for its step in lines, or VP_LUA_ABSOLUTE_LINE and one of these. */
typedef struct {
    int position, line;
} vp_lua_absolute_line;
enum { VP_LUA_ABSOLUTE_LINE = -128 };

typedef struct {
    const void *next;
    uint8_t type, marked, parameter_count, is_vararg, register_count;
    int upvalue_count, constant_count, instruction_count, step_count, child_count, local_count;
    int absolute_count, first_line, last_line;
    const void *constants;
    const uint32_t *instructions;
    const void *children, *upvalues;
    const int8_t *steps;
    const vp_lua_absolute_line *absolutes;
    const void *locals;
    const vp_lua_string *source;
} vp_lua_proto;

/* A C closure's upvalues follow it. */
typedef struct {
    const void *next;
    uint8_t type, marked, upvalue_count;
    const void *gray;
    const void *body; /* a vp_lua_proto, or a C function */
} vp_lua_closure;

enum { VP_LUA_CALL_IS_C = 1 << 1, VP_LUA_CALL_IN_HOOK = 1 << 3, VP_LUA_CALL_IN_FINALIZER = 1 << 7 };

typedef struct vp_lua_call {
    const vp_lua_value *function, *top;
    const struct vp_lua_call *caller, *next;
    union {
        struct {
            const uint32_t *saved_pc; /* the next instruction, as of the last call or error check */
            int trap, extra_arguments;
        };
        const void *continuation[3];
    };
    int transfer;
    short result_count;
    unsigned short status;
} vp_lua_call;

typedef struct {
    const void *allocator, *allocator_data;
    size_t sizes[4];
    struct {
        const void *buckets;
        int used, size;
    } strings;
    vp_lua_value registry, nil;
    unsigned seed;
    uint8_t white, gc_phase, gc_is_generational, gc_is_stepping;
} vp_lua_global;

enum { VP_LUA_GC_PROPAGATE = 0, VP_LUA_GC_ATOMIC = 2 };

/* A coroutine. The main one is followed by the vp_lua_global. */
typedef struct {
    const void *next;
    uint8_t type, marked, status, allows_hook;
    unsigned short call_count;
    const vp_lua_value *top;
    const vp_lua_global *global;
    const vp_lua_call *call;
    const void *unread[6];
    /* On the C stack, while it runs. Its first word leads to the next such record outwards. */
    uintptr_t error_jump;
    vp_lua_call base_call;
    const void *hook;
    ptrdiff_t error_function;
    int counters[5];
} vp_lua_state;

enum { VP_LUA_OP_CALL = 68, VP_LUA_OP_TAIL_CALL = 69, VP_LUA_OP_CALL_ITERATOR = 76 };

static inline unsigned vp_lua_opcode(uint32_t instruction) {
    return instruction & 0x7f;
}

static inline unsigned vp_lua_operand_a(uint32_t instruction) {
    return instruction >> 7 & 0xff;
}
