/* Runs in the signal handler. */
/* Lua's functions as code objects. */
#include "base/map.h"
#include "walk/lua/lua.h"

/* Together they fit the walk's scratch memory. A larger function loses its later lines. */
enum { MAX_STEPS = 48 * 1024, MAX_ABSOLUTES = 1024, MAX_DEFINITION = 512, MAX_SOURCE = 64 * 1024 };

typedef struct {
    char name[VP_LUA_NAME_SIZE];
    char source[MAX_SOURCE];
    char file[VMPROF_MAX_TEXT];
    uint8_t table[sizeof(vp_lua_details) + MAX_ABSOLUTES * sizeof(vp_lua_absolute_line) +
                  MAX_STEPS + MAX_DEFINITION];
} scratch;

_Static_assert(sizeof(scratch) <= VMPROF_SCRATCH_SIZE, "a description must fit");

static size_t size_of_string(vmprof_walk *walk, const vp_lua_string *string) {
    vp_lua_string copy;
    if (!string || !VP_LUA_READ(walk, string, &copy))
        return 0;
    return copy.type == VP_LUA_SHORT_STRING ? copy.short_size : copy.long_size;
}

size_t vp_lua_read_string(vmprof_walk *walk, const vp_lua_string *string, size_t offset, char *into,
                          size_t capacity) {
    size_t size = size_of_string(walk, string);
    size = offset < size ? VP_MIN(size - offset, capacity - 1) : 0;
    if (size && !vmprof_walk_read(walk, (const void *)((uintptr_t)string + sizeof *string + offset),
                                  into, size))
        size = 0;
    into[size] = '\0';
    return size;
}

/* A chunk's source may be long, so only its two ends are hashed. */
static uint64_t hash_source(vmprof_walk *walk, const vp_lua_string *source) {
    enum { PART = 512 };
    uint64_t *words = vmprof_walk_scratch(walk);
    size_t size = size_of_string(walk, source);
    uint64_t hash = size;
    for (int end = 0; end <= (size > PART); end++) {
        size_t read =
            vp_lua_read_string(walk, source, end ? size - PART : 0, (char *)words, PART + 1);
        memset((char *)words + read, 0, sizeof *words);
        for (size_t i = 0; i * sizeof *words < read; i++)
            hash = vp_hash(hash ^ words[i]);
    }
    return hash;
}

/* Lua does not tell us when a function dies and its address is reused. So what stands for the
 * object is a hash of its address and contents. */
static const void *identity(uint64_t hash) {
    return (const void *)(uintptr_t)((hash >> 17 | 16) & ~(uint64_t)15);
}

static size_t line_size(const char *text, size_t limit) {
    size_t size = 0;
    while (size < limit && text[size] && text[size] != '\n')
        size++;
    return size;
}

/* As Lua's own messages spell a chunk: "@path", "=name", or else its text. */
static const char *file_of(scratch *room) {
    static const char before[] = "[string \"", after[] = "...\"]";
    if (!room->source[0])
        return "?";
    if (room->source[0] == '@' || room->source[0] == '=')
        return room->source + 1;
    size_t size = line_size(room->source, 45);
    const char *ending = room->source[size] ? after : after + 3;
    memcpy(room->file, before, sizeof before - 1);
    memcpy(room->file + sizeof before - 1, room->source, size);
    memcpy(room->file + sizeof before - 1 + size, ending, strlen(ending) + 1);
    return room->file;
}

static uint32_t copy_items(vmprof_walk *walk, const void *items, int count, uint32_t limit,
                           size_t item_size, uint8_t **next) {
    uint32_t copied = VP_MIN((uint32_t)count, limit);
    if (!copied || !vmprof_walk_read(walk, items, *next, copied * item_size))
        return 0;
    *next += copied * item_size;
    return copied;
}

static size_t fill_table(vmprof_walk *walk, const vp_lua_proto *proto, scratch *room) {
    vp_lua_details details = {.parameter_count = proto->parameter_count,
                              .has_children = proto->child_count > 0,
                              .is_file = room->source[0] == '@'};
    uint8_t *next = room->table + sizeof details;
    details.absolute_count = copy_items(walk, proto->absolutes, proto->absolute_count,
                                        MAX_ABSOLUTES, sizeof *proto->absolutes, &next);
    details.step_count = copy_items(walk, proto->steps, proto->step_count, MAX_STEPS, 1, &next);
    if (!details.is_file && room->source[0] != '=') {
        const char *text = room->source;
        for (int line = 1; line < proto->first_line && *text; text++)
            line += *text == '\n';
        details.definition_size = (uint32_t)line_size(text, MAX_DEFINITION);
        memcpy(next, text, details.definition_size);
        next += details.definition_size;
    }
    memcpy(room->table, &details, sizeof details);
    return (size_t)(next - room->table);
}

static vmprof_code describe(vp_lua_reader *reader, const void *object, const void *closure,
                            const vp_lua_proto *proto) {
    scratch *room = vmprof_walk_scratch(reader->walk);
    vp_lua_read_string(reader->walk, proto->source, 0, room->source, sizeof room->source);
    vmprof_code_info info = {.name = "main chunk",
                             .file = file_of(room),
                             .line = (uint32_t)proto->first_line,
                             .line_table = room->table,
                             .line_table_size = fill_table(reader->walk, proto, room)};
    vp_lua_value value = {.pointer = closure, .type = VP_LUA_CLOSURE | VP_LUA_OBJECT};
    if (info.line)
        info.name = vp_lua_look_up_name(reader, value, room->name) ? room->name : "anonymous";
    return vmprof_walk_describe_code(reader->walk, object, &info);
}

vmprof_code vp_lua_code_of(vp_lua_reader *reader, const void *closure, const void *address,
                           const vp_lua_proto *proto) {
    if (reader->source != proto->source) {
        reader->source = proto->source;
        reader->source_hash = hash_source(reader->walk, proto->source);
    }
    uint64_t hash = vp_hash(reader->source_hash ^ (uintptr_t)address);
    hash = vp_hash(hash ^ vp_pair((uint32_t)proto->first_line, (uint32_t)proto->last_line));
    hash = vp_hash(hash ^
                   vp_pair((uint32_t)proto->instruction_count, (uint32_t)proto->constant_count));
    vmprof_code code = vmprof_walk_find_code(reader->walk, identity(hash));
    return code ? code : describe(reader, identity(hash), closure, proto);
}

vmprof_code vp_lua_code_of_c(vp_lua_reader *reader, vp_lua_value function, const void *body) {
    vp_lua *lua = vp_lua_of(reader->walk);
    /* Binding generators give all their closures one body. */
    uint64_t hash = vp_hash(vp_hash((uintptr_t)body) ^ (uintptr_t)function.pointer);
    const void *object = identity(hash);
    vmprof_code code = vmprof_walk_find_code(reader->walk, object);
    if (code || atomic_load(&lua->nameless[hash % VP_COUNT(lua->nameless)]) == object)
        return code;
    char *name = vmprof_walk_scratch(reader->walk);
    if (vp_lua_look_up_name(reader, function, name))
        return vmprof_walk_describe_code(reader->walk, object,
                                         &(vmprof_code_info){.name = name, .file = "[C]"});
    atomic_store(&lua->nameless[hash % VP_COUNT(lua->nameless)], object);
    return 0;
}

vmprof_code vp_lua_constant_code(vmprof_walk *walk, const vmprof_code_info *info) {
    vmprof_code code = vmprof_walk_find_code(walk, info);
    return code ? code : vmprof_walk_describe_code(walk, info, info);
}
