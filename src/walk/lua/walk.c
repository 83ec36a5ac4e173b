/* Runs in the signal handler. */
/* Reports the calls of each running coroutine. */
#include "walk/lua/lua.h"

static const vmprof_code_info collector = {"marker", "[garbage collection]", ""},
                              iterator = {NULL, "for iterator", "[C]"},
                              nameless = {NULL, "C function", "[C]"},
                              wrapper = {NULL, "coroutine.wrap", "[C]"};

typedef struct {
    vp_lua_call call;
    vp_lua_value function;
    const void *body;
    vp_lua_proto proto; /* unless it is a C function */
} frame;

static bool is_c(const frame *of) {
    return of->call.status & VP_LUA_CALL_IS_C;
}

static bool is_inside(const vp_lua_proto *proto, uintptr_t pc) {
    uintptr_t offset = pc - (uintptr_t)proto->instructions;
    return offset % sizeof(uint32_t) == 0 &&
           offset / sizeof(uint32_t) <= (size_t)proto->instruction_count;
}

/* False unless all its parts agree. */
static bool read_function(vmprof_walk *walk, frame *into) {
    vp_lua_closure closure;
    if (!VP_LUA_READ(walk, into->call.function, &into->function))
        return false;
    into->body = into->function.pointer;
    if (into->function.type == VP_LUA_LIGHT_C_FUNCTION)
        return is_c(into);
    uint8_t type = is_c(into) ? VP_LUA_C_CLOSURE : VP_LUA_CLOSURE;
    if (into->function.type != (type | VP_LUA_OBJECT) ||
        !VP_LUA_READ(walk, into->function.pointer, &closure) || closure.type != type)
        return false;
    into->body = closure.body;
    return is_c(into) ||
           (VP_LUA_READ(walk, closure.body, &into->proto) && into->proto.type == VP_LUA_PROTO &&
            is_inside(&into->proto, (uintptr_t)into->call.saved_pc));
}

/* The instruction that made the call; 0 if it was none. */
static uint32_t calling_instruction(vmprof_walk *walk, const vp_lua_call *caller) {
    uint32_t instruction;
    return caller->status & (VP_LUA_CALL_IS_C | VP_LUA_CALL_IN_HOOK | VP_LUA_CALL_IN_FINALIZER) ||
                   !VP_LUA_READ(walk, VP_LUA_STEP(caller->saved_pc, -1), &instruction)
               ? 0
               : instruction;
}

/* A C function's first result replaces it while its record is still current. If that is another C
 * function, as from pairs(), only the original near the top of the stack gives it away. */
static bool may_be_result(vmprof_walk *walk, const vp_lua_state *state, const frame *callee) {
    enum { MOST_RESULTS = 8 };
    vp_lua_value value;
    for (int i = 1;
         i <= MOST_RESULTS && VP_LUA_STEP(state->top, -i) > (const void *)callee->call.function;
         i++)
        if (VP_LUA_READ(walk, VP_LUA_STEP(state->top, -i), &value) &&
            value.pointer == callee->function.pointer && value.type == callee->function.type)
            return true;
    return false;
}

/* Lua makes a record current before it fills it in, so the innermost one may still describe an
 * earlier call. That shows in its function not being where the caller put it. */
static bool is_under_way(vmprof_walk *walk, const vp_lua_state *state, const frame *callee,
                         const vp_lua_call *caller) {
    const vp_lua_value *slot = callee->call.function;
    if (slot <= caller->function || slot >= state->top ||
        (is_c(callee) && may_be_result(walk, state, callee)))
        return false;
    uint32_t instruction = calling_instruction(walk, caller);
    unsigned opcode = vp_lua_opcode(instruction);
    const vp_lua_value *expected = VP_LUA_STEP(caller->function, 1 + vp_lua_operand_a(instruction));
    if (opcode == VP_LUA_OP_CALL_ITERATOR)
        expected = VP_LUA_STEP(expected, 4);
    else if (opcode != VP_LUA_OP_CALL && opcode != VP_LUA_OP_TAIL_CALL)
        return true;
    /* A vararg function moves itself above its arguments. */
    return slot == expected ||
           (!is_c(callee) && callee->proto.is_vararg &&
            slot == VP_LUA_STEP(expected, (int64_t)callee->call.extra_arguments +
                                              callee->proto.parameter_count + 1));
}

/* The interpreter keeps the running function's pc in a register, and saves it only when it must. */
static uintptr_t running_pc(vmprof_walk *walk, const frame *innermost) {
    const vmprof_native_state *native = vmprof_walk_native_state(walk);
    for (size_t i = 0; i < native->register_count; i++)
        if (is_inside(&innermost->proto, native->registers[i]))
            return native->registers[i];
    return (uintptr_t)innermost->call.saved_pc;
}

static uint32_t position_of(const frame *in, uintptr_t next_pc) {
    size_t next = (next_pc - (uintptr_t)in->proto.instructions) / sizeof(uint32_t);
    return next ? (uint32_t)next - 1 : 0;
}

static bool wraps_coroutine(vmprof_walk *walk, const frame *callee) {
    const vp_lua_closure *closure = callee->function.pointer;
    vp_lua_value upvalue;
    return callee->function.type != VP_LUA_LIGHT_C_FUNCTION &&
           VP_LUA_READ(walk, VP_LUA_STEP(closure, 1), &upvalue) &&
           upvalue.type == (VP_LUA_THREAD | VP_LUA_OBJECT);
}

static bool is_foreign(vmprof_walk *walk, const frame *callee) {
    return is_c(callee) && !vp_lua_holds(walk, (uintptr_t)callee->body);
}

static vmprof_code code_of(vp_lua_reader *reader, const frame *callee, const vp_lua_call *caller) {
    vmprof_walk *walk = reader->walk;
    if (!is_c(callee))
        return vp_lua_code_of(reader, callee->function.pointer, callee->body, &callee->proto);
    if (!is_foreign(walk, callee) && wraps_coroutine(walk, callee))
        return vp_lua_constant_code(walk, &wrapper);
    if (vp_lua_opcode(calling_instruction(walk, caller)) == VP_LUA_OP_CALL_ITERATOR)
        return vp_lua_constant_code(walk, &iterator);
    return vp_lua_code_of_c(reader, callee->function, callee->body);
}

/* The generational collector rests in its first phase, and the incremental one in any but one. */
static bool is_collecting(const vp_lua_global *global) {
    return global->gc_is_generational
               ? global->gc_phase != VP_LUA_GC_PROPAGATE
               : global->gc_is_stepping || global->gc_phase == VP_LUA_GC_ATOMIC;
}

typedef enum { WHOLE, TOO_LONG, HALF_BUILT } outcome;

static outcome walk_state(vmprof_walk *walk, const vp_lua_state *address, bool innermost,
                          vp_cycle_guard *guard) {
    vp_lua_state state;
    vp_lua_global global;
    frame callee;
    if (!VP_LUA_READ(walk, address, &state) || !VP_LUA_READ(walk, state.global, &global) ||
        !VP_LUA_READ(walk, state.call, &callee.call))
        return HALF_BUILT;
    vp_lua_reader reader = {walk, global.registry.pointer};
    if (innermost && is_collecting(&global))
        vmprof_walk_frame(walk, vp_lua_constant_code(walk, &collector), 0, 0);

    vp_lua_call caller;
    for (unsigned depth = 0; callee.call.caller; callee.call = caller, depth++) {
        if (vp_is_endless(guard, (uintptr_t)callee.call.caller) ||
            !VP_LUA_READ(walk, callee.call.caller, &caller))
            return HALF_BUILT;
        bool readable = read_function(walk, &callee), running = innermost && !depth;
        if (running && !(readable && is_under_way(walk, &state, &callee, &caller)))
            continue; /* it is being called or is returning, which is its caller's work too */
        if (!readable)
            return HALF_BUILT;
        vmprof_code code = code_of(&reader, &callee, &caller);
        if (is_foreign(walk, &callee) && depth) {
            vmprof_walk_anchor(walk, VMPROF_ANCHOR_CALLBACK);
            code = code ? code : vp_lua_constant_code(walk, &nameless);
        }
        /* Its slot may already hold part of a result, which only looks like a C function. */
        if (is_c(&callee) && !code)
            continue;
        uint32_t position = is_c(&callee)
                                ? 0
                                : position_of(&callee, running ? running_pc(walk, &callee)
                                                               : (uintptr_t)callee.call.saved_pc);
        if (!vmprof_walk_frame(walk, code, position, 0))
            return TOO_LONG;
    }
    vmprof_walk_anchor(walk, vp_lua_entry_of(walk, &state));
    return WHOLE;
}

bool vp_lua_walk(vp_walker *self, vmprof_walk *walk) {
    (void)self;
    vp_lua_states states;
    vp_lua_find_states(walk, &states);
    outcome result = WHOLE;
    vp_cycle_guard guard = {0};
    for (size_t i = 0; i < states.count && result == WHOLE; i++)
        result = walk_state(walk, states.items[i].state, i == 0, &guard);
    return result != HALF_BUILT;
}
