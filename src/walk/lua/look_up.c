/* Runs in the signal handler. */

/* A Lua function has no name of its own, so this searches the tables that export it. */
#include <string.h>

#include "walk/lua/lua.h"

/* The standard library has a few hundred nodes, and this many take the handler about 0.1 ms. */
enum { MAX_NODES = 8192, KEY_SIZE = VP_LUA_NAME_SIZE / 4 };

typedef struct {
    vmprof_walk *walk;
    vp_lua_value wanted;
    size_t nodes_read;
} search;

typedef struct {
    const vp_lua_node *next, *end;
    vp_lua_node node;
} fields;

static fields fields_of(search *in, const void *address) {
    vp_lua_table table;
    if (!address || !VP_LUA_READ(in->walk, address, &table) || table.type != VP_LUA_TABLE ||
        table.node_count_log2 > 24)
        return (fields){0};
    return (fields){table.nodes, VP_LUA_STEP(table.nodes, (size_t)1 << table.node_count_log2)};
}

/* Moves to the next field that has a string for its key, and a value of this type. */
static bool next_field(search *in, fields *table, uint8_t type) {
    while (table->next != table->end && in->nodes_read < MAX_NODES) {
        in->nodes_read++;
        const vp_lua_node *node = table->next;
        table->next = VP_LUA_STEP(node, 1);
        if (VP_LUA_READ(in->walk, node, &table->node) && table->node.type == type &&
            table->node.key_type == (VP_LUA_SHORT_STRING | VP_LUA_OBJECT))
            return true;
    }
    return false;
}

static bool next_table(search *in, fields *table) {
    return next_field(in, table, VP_LUA_TABLE | VP_LUA_OBJECT);
}

static const void *table_named(search *in, const void *parent, const char *name) {
    char key[KEY_SIZE];
    for (fields table = fields_of(in, parent); next_table(in, &table);)
        if (vp_lua_read_string(in->walk, table.node.key, 0, key, sizeof key) == strlen(name) &&
            !memcmp(key, name, strlen(name)))
            return table.node.pointer;
    return NULL;
}

/* Writes the key under which `parent` holds the function. */
static bool find_in(search *in, const void *parent, char *name) {
    for (fields table = fields_of(in, parent); next_field(in, &table, in->wanted.type);)
        if (table.node.pointer == in->wanted.pointer)
            return vp_lua_read_string(in->walk, table.node.key, 0, name, KEY_SIZE);
    return false;
}

/* Searches each table in `parent` but `except`; for methods, its __index too. */
static bool find_below(search *in, const void *parent, const void *except, bool methods,
                       char *name) {
    for (fields table = fields_of(in, parent); next_table(in, &table);) {
        const void *child = table.node.pointer;
        size_t size = vp_lua_read_string(in->walk, table.node.key, 0, name, KEY_SIZE);
        name[size++] = methods ? ':' : '.';
        if (child != except &&
            (find_in(in, child, name + size) ||
             (methods && find_in(in, table_named(in, child, "__index"), name + size))))
            return true;
    }
    return false;
}

bool vp_lua_look_up_name(vp_lua_reader *reader, vp_lua_value function,
                         char name[VP_LUA_NAME_SIZE]) {
    search in = {reader->walk, function};
    const void *modules = table_named(&in, reader->registry, "_LOADED");
    const void *globals = table_named(&in, modules, "_G");
    return find_below(&in, modules, globals, false, name) || find_in(&in, globals, name) ||
           find_in(&in, modules, name) || find_below(&in, reader->registry, modules, true, name) ||
           find_below(&in, globals, globals, false, name);
}
