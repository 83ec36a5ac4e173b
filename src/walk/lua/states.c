/* Runs in the signal handler. */

/* Lua keeps no list of states and no current coroutine. But a protected call leaves its state's
 * address on the C stack, and the state points back to that place for as long as it runs there. */
#include "base/map.h"
#include "walk/lua/lua.h"

/* Lua's 200 nested C calls take less stack than this, and no heap lies in the lowest pages. */
enum { MAX_SEARCH = 256 * 1024, LOWEST_OBJECT = 64 * 1024 };

static bool on_stack(vmprof_walk *walk, uintptr_t address) {
    const vmprof_native_state *native = vmprof_walk_native_state(walk);
    return address >= native->low && address < native->high;
}

static const vp_lua_state *main_state(const vp_lua_state *copy) {
    return (const vp_lua_state *)((uintptr_t)copy->global - sizeof *copy);
}

static bool read_running(vmprof_walk *walk, const vp_lua_state *state, vp_lua_state *copy) {
    const void *type = (const void *)((uintptr_t)state + offsetof(vp_lua_state, type));
    vp_lua_state main;
    return VP_LUA_READ(walk, type, &copy->type) && copy->type == VP_LUA_THREAD &&
           VP_LUA_READ(walk, state, copy) && on_stack(walk, copy->error_jump) &&
           VP_LUA_READ(walk, main_state(copy), &main) && main.type == VP_LUA_THREAD &&
           main.global == copy->global;
}

uintptr_t vp_lua_entry_of(vmprof_walk *walk, const vp_lua_state *copy) {
    uintptr_t entry = copy->error_jump, outer;
    enum { MAX_NESTING = 1024 }; /* Lua allows 200 protected calls in one another */
    for (int depth = 0; depth < MAX_NESTING && VP_LUA_READ(walk, (const void *)entry, &outer) &&
                        outer > entry && on_stack(walk, outer);
         depth++)
        entry = outer;
    return entry;
}

static bool is_listed(const vp_lua_states *states, const vp_lua_state *state) {
    for (size_t i = 0; i < states->count; i++)
        if (states->items[i].state == state)
            return true;
    return false;
}

static void insert(vp_lua_states *states, const vp_lua_state *state, uintptr_t error_jump) {
    size_t place = states->count++;
    for (; place && states->items[place - 1].error_jump > error_jump; place--)
        states->items[place] = states->items[place - 1];
    states->items[place] = (vp_lua_running){state, error_jump};
}

static void search(vmprof_walk *walk, uintptr_t end, vp_lua_states *states) {
    uintptr_t at = vmprof_walk_native_state(walk)->low, word;
    end = VP_MIN(end, at + MAX_SEARCH);
    for (; at < end && states->count < VP_COUNT(states->items) &&
           VP_LUA_READ(walk, (const void *)at, &word);
         at += sizeof at) {
        const vp_lua_state *state = (const vp_lua_state *)word;
        vp_lua_state copy;
        if (word % sizeof word == 0 && word >= LOWEST_OBJECT && (uint64_t)word >> 48 == 0 &&
            !vp_lua_holds(walk, word) && !on_stack(walk, word) && !is_listed(states, state) &&
            read_running(walk, state, &copy))
            insert(states, state, copy.error_jump);
    }
}

/* The coroutine that one of Lua's own C functions is running: its argument, or its upvalue. */
static const vp_lua_state *resumed_by(vmprof_walk *walk, const vp_lua_call *call,
                                      vp_lua_value function) {
    const void *place = VP_LUA_STEP(call->function, 1);
    if (function.type != VP_LUA_LIGHT_C_FUNCTION)
        place = VP_LUA_STEP((const vp_lua_closure *)function.pointer, 1);
    vp_lua_value value;
    return VP_LUA_READ(walk, place, &value) && value.type == (VP_LUA_THREAD | VP_LUA_OBJECT)
               ? value.pointer
               : NULL;
}

/* Lists a state and those that it is running. A search is needed only inside foreign code. */
static void descend(vmprof_walk *walk, const vp_lua_state *state, vp_lua_state *copy,
                    vp_lua_states *states) {
    for (;;) {
        uintptr_t error_jump = copy->error_jump;
        vp_lua_call call;
        vp_lua_value function;
        insert(states, state, error_jump);
        if (!VP_LUA_READ(walk, copy->call, &call) || !(call.status & VP_LUA_CALL_IS_C) ||
            !VP_LUA_READ(walk, call.function, &function))
            return;
        vp_lua_closure closure = {.body = function.pointer};
        if (function.type != VP_LUA_LIGHT_C_FUNCTION &&
            !VP_LUA_READ(walk, function.pointer, &closure))
            return;
        if (!vp_lua_of(walk)->is_alone || !vp_lua_holds(walk, (uintptr_t)closure.body)) {
            search(walk, error_jump, states);
            return;
        }
        state = resumed_by(walk, &call, function);
        if (!state || states->count == VP_COUNT(states->items) ||
            !read_running(walk, state, copy) || copy->error_jump >= error_jump)
            return;
    }
}

void vp_lua_find_states(vmprof_walk *walk, vp_lua_states *states) {
    vp_lua *lua = vp_lua_of(walk);
    vp_lua_hint *known = &lua->hints[vp_hash(((vp_walk *)walk)->tid) % VP_COUNT(lua->hints)];
    const vp_lua_state *outermost = atomic_load(&known->state);
    vp_lua_state copy;
    states->count = 0;
    if (outermost && read_running(walk, outermost, &copy) &&
        vp_lua_entry_of(walk, &copy) == atomic_load(&known->entry)) {
        descend(walk, outermost, &copy, states);
        return;
    }
    search(walk, vmprof_walk_native_state(walk)->high, states);
    outermost = states->count ? states->items[states->count - 1].state : NULL;
    if (outermost && read_running(walk, outermost, &copy)) {
        atomic_store(&known->state, outermost);
        atomic_store(&known->entry, vp_lua_entry_of(walk, &copy));
    }
}
