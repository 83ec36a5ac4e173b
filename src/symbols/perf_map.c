#include "symbols/perf_map.h"

#include <ctype.h>
#include <string.h>

#include "base/text.h"
#include "symbols/names.h"

enum { GRANULE = 1024 };
/* These bound a map's memory to some 300 MB, and the time of a look-up. */
enum { LARGEST_BLOCK = 16 << 20, MOST_LINKS = 2 << 20, MOST_ROWS = 2 << 20, MOST_TEXT = 64 << 20 };
enum { LONGEST_SEARCH = 2048 };

void vp_perf_map_free(vp_perf_map *map) {
    vp_array_free(&map->blocks);
    vp_array_free(&map->links);
    vp_array_free(&map->rows);
    vp_buffer_free(&map->tables);
    vp_map_free(&map->granules);
    vp_intern_free(&map->functions);
}

/* Cuts ":123" off the end, and gives the number; 0 if there is none. */
static uint32_t cut_number(char *text) {
    char *colon = strrchr(text, ':');
    if (!colon || !colon[1] || colon[1 + strspn(colon + 1, "0123456789")])
        return 0;
    *colon = 0;
    return (uint32_t)strtoul(colon + 1, NULL, 10);
}

/* V8 writes "JS:*name /folder/file.js:12:34", with a sign for the compiler that made the code. */
static bool parse_javascript(char *text, vp_perf_symbol *symbol) {
    static const char *const KINDS[] = {
        "JS:", "LazyCompile:", "Function:", "Script:", "Eval:", "InterpretedFunction:"};
    size_t kind = 0;
    while (kind < VP_COUNT(KINDS) && !vp_starts_with(text, KINDS[kind]))
        kind++;
    if (kind == VP_COUNT(KINDS))
        return false;
    text += strlen(KINDS[kind]);
    text += strspn(text, "*~^+'");
    /* Both a name and a path may hold spaces. */
    char *space = strstr(text, " file://");
    space = space ? space : strstr(text, " /");
    space = space ? space : strrchr(text, ' ');
    if (space) {
        *space++ = 0;
        uint32_t last = cut_number(space), line = cut_number(space);
        symbol->first_line = line ? line : last;
        symbol->file = space + (vp_starts_with(space, "file://") ? strlen("file://") : 0);
    }
    symbol->name = *text ? text : "(anonymous)";
    return true;
}

/* Functions are kept as their first line, name and file. */
static uint32_t add_function(vp_perf_map *map, const uint8_t *name, size_t length,
                             vp_perf_symbol symbol) {
    char text[VP_MAX_NAME];
    length = VP_MIN(length, sizeof text - 1);
    memcpy(text, name, length);
    text[length] = 0;
    symbol.name = text;
    vp_buffer key = {0};
    bool is_signature = !parse_javascript(text, &symbol) && vp_ends_with(text, ")");
    vp_buffer_add(&key, &symbol.first_line, sizeof symbol.first_line);
    if (is_signature) /* as a JVM's "int Shop.total(Order)" */
        vp_name_add_bare(symbol.name, &key);
    else
        vp_buffer_add_text(&key, symbol.name);
    vp_buffer_add_byte(&key, 0);
    vp_buffer_add_text(&key, symbol.file);
    uint32_t count = vp_intern_count(&map->functions);
    uint32_t number =
        text[0] && !key.failed ? vp_intern_add(&map->functions, key.bytes, key.size) : 0;
    map->text_size += number > count ? key.size : 0;
    vp_buffer_free(&key);
    return number;
}

static void add_block(vp_perf_map *map, vp_perf_block block) {
    if (!block.function || block.end <= block.start || block.end - block.start > LARGEST_BLOCK)
        return;
    map->is_full |= !vp_array_push(&map->blocks, block);
    for (uint64_t granule = block.start / GRANULE;
         !map->is_full && granule <= (block.end - 1) / GRANULE; granule++) {
        vp_perf_link link = {(uint32_t)map->blocks.count - 1,
                             (uint32_t)vp_map_get(&map->granules, granule)};
        map->is_full = map->links.count == MOST_LINKS || map->text_size > MOST_TEXT ||
                       !vp_array_push(&map->links, link) ||
                       !vp_map_put(&map->granules, granule, map->links.count);
    }
}

/* Takes the spaces after it too. Some JITs write "0x". */
static bool take_hexadecimal(const uint8_t **next, const uint8_t *end, uint64_t *number) {
    if (end - *next > 2 && !memcmp(*next, "0x", 2))
        *next += 2;
    const uint8_t *start = *next;
    for (*number = 0; *next < end && *next < start + 16 && isxdigit(**next); ++*next)
        *number = *number << 4 | (uint64_t)(isdigit(**next) ? **next - '0' : (**next & 7) + 9);
    const uint8_t *after = *next;
    while (*next < end && (**next == ' ' || **next == '\t'))
        ++*next;
    return start < after && after < *next;
}

uint64_t vp_perf_map_read(vp_perf_map *map, vp_perf_input input) {
    const uint8_t *next = input.bytes, *last = input.bytes + input.size;
    for (const uint8_t *end; (end = memchr(next, '\n', (size_t)(last - next))); next = end + 1) {
        uint64_t start, size;
        if (map->is_full || !take_hexadecimal(&next, end, &start) ||
            !take_hexadecimal(&next, end, &size))
            continue;
        size_t length = (size_t)(end - next) - (end[-1] == '\r');
        uint64_t map_size =
            input.is_rewritten ? 0 : input.offset + (uint64_t)(end + 1 - input.bytes);
        add_block(map,
                  (vp_perf_block){start, start + size, input.earliest_ns, input.latest_ns,
                                  add_function(map, next, length, (vp_perf_symbol){.file = ""}),
                                  (uint32_t)map_size});
    }
    return (uint64_t)(next - input.bytes);
}

/* The layouts of tools/perf/Documentation/jitdump-specification.txt, in Linux's source. */
typedef struct {
    uint32_t magic, version, size, machine, reserved, pid;
    uint64_t time_ns, flags;
} dump_header;

typedef struct {
    uint32_t kind, size;
    uint64_t time_ns;
} record_header;

enum { LOAD, MOVE, DEBUG_INFO, CLOSE, UNWINDING_INFO };

static uint64_t word_at(const uint8_t *record, size_t offset) {
    uint64_t word;
    memcpy(&word, record + offset, sizeof word);
    return word;
}

/* Only the lines of the first file are kept. The others are those of inlined functions. */
static void read_rows(vp_perf_map *map, const uint8_t *record, size_t size) {
    enum { COUNT = 24, ENTRIES = 32, LINE = 8, FILE_NAME = 16 };
    map->rows.count -= map->waiting_rows;
    map->waiting_rows = 0;
    bool is_own = true;
    uint64_t count = size >= ENTRIES ? word_at(record, COUNT) : 0;
    for (size_t at = ENTRIES; count-- && at + FILE_NAME < size && map->rows.count < MOST_ROWS;) {
        const char *file = (const char *)record + at + FILE_NAME;
        size_t length = strnlen(file, size - at - FILE_NAME);
        if (at + FILE_NAME + length == size || length >= sizeof map->waiting_file)
            return;
        if (!map->waiting_rows)
            memcpy(map->waiting_file, file, length + 1);
        if (strcmp(file, "\xff") != 0) /* which stands for the one before */
            is_own = !strcmp(file, map->waiting_file);
        uint32_t line = (uint32_t)word_at(record, at + LINE);
        vp_line_row row = {word_at(record, at), is_own && line <= INT32_MAX ? line : 0};
        map->waiting_rows += vp_array_push(&map->rows, row);
        at += FILE_NAME + length + 1;
    }
}

/* Its .eh_frame is followed by an index, which a table of one function does not need. */
static void read_table(vp_perf_map *map, const uint8_t *record, size_t size) {
    enum { WHOLE_SIZE = 16, INDEX_SIZE = 24, BYTES = 40 };
    map->tables.size -= map->waiting_table_size;
    map->waiting_table_size = 0;
    uint64_t length = size > BYTES ? word_at(record, WHOLE_SIZE) - word_at(record, INDEX_SIZE) : 0;
    if (!length || length > VP_MIN(size - BYTES, sizeof((vp_jit_table *)0)->eh_frame) ||
        map->tables.size > MOST_TEXT)
        return;
    vp_buffer_add(&map->tables, record + BYTES, length);
    map->waiting_table_size = map->tables.failed ? 0 : length;
}

static void read_load(vp_perf_map *map, const uint8_t *record, size_t size, vp_perf_block block) {
    enum { ADDRESS = 32, SIZE = 40, NAME = 56 };
    if (size <= NAME)
        return;
    block.start = word_at(record, ADDRESS);
    block.end = block.start + word_at(record, SIZE);
    block.row_count = (uint32_t)map->waiting_rows;
    block.first_row = (uint32_t)(map->rows.count - map->waiting_rows);
    map->waiting_rows = 0;
    vp_perf_symbol source = {.file = ""};
    if (block.row_count)
        source = (vp_perf_symbol){.file = map->waiting_file,
                                  .first_line = map->rows.items[block.first_row].line};
    size_t length = strnlen((const char *)record + NAME, size - NAME), code = NAME + length + 1;
    block.function = add_function(map, record + NAME, length, source);
    if (map->waiting_table_size && code <= size &&
        VP_MIN(block.end - block.start, (uint64_t)VP_JIT_HASHED_CODE) <= size - code) {
        block.first_table_byte = (uint32_t)(map->tables.size - map->waiting_table_size);
        block.table_size = (uint32_t)map->waiting_table_size;
        block.code_hash = vp_jit_code_hash(record + code, block.end - block.start);
    }
    map->waiting_table_size = 0;
    add_block(map, block);
}

static void read_move(vp_perf_map *map, const uint8_t *record, size_t size, vp_perf_block block) {
    enum { FROM = 32, TO = 40, SIZE = 48, END = 56 };
    vp_perf_symbol moved;
    if (size < END || vp_perf_map_find(map, word_at(record, FROM), (vp_perf_moment){UINT64_MAX},
                                       &moved) != VP_PERF_FOUND)
        return;
    block.start = word_at(record, TO);
    block.end = block.start + word_at(record, SIZE);
    block.function = moved.number;
    block.first_table_byte = moved.block->first_table_byte;
    block.table_size = moved.block->table_size;
    block.code_hash = moved.block->code_hash;
    add_block(map, block);
}

static uint64_t read_dump_header(vp_perf_map *map, vp_perf_input input) {
    enum { MAGIC = 0x4A695444, COUNTS_CYCLES = 1 };
    dump_header header;
    if (input.size < sizeof header)
        return 0;
    memcpy(&header, input.bytes, sizeof header);
    map->dump = header.magic != MAGIC || header.size < sizeof header ? VP_DUMP_DAMAGED
                : header.flags & COUNTS_CYCLES                       ? VP_DUMP_UNTIMED
                                                                     : VP_DUMP_TIMED;
    return header.size;
}

uint64_t vp_jitdump_read(vp_perf_map *map, vp_perf_input input) {
    enum { LONGEST_WANTED = 256 << 10 }; /* of a record, whose end is only machine code */
    uint64_t at = map->dump == VP_DUMP_UNREAD ? read_dump_header(map, input) : 0;
    record_header header;
    for (; map->dump != VP_DUMP_UNREAD && at + sizeof header <= input.size; at += header.size) {
        const uint8_t *record = input.bytes + at;
        memcpy(&header, record, sizeof header);
        if (header.size < sizeof header)
            map->dump = VP_DUMP_DAMAGED;
        if (map->dump == VP_DUMP_DAMAGED || map->is_full)
            return input.size;
        size_t size = VP_MIN(header.size, (uint32_t)LONGEST_WANTED);
        if (at + size > input.size)
            break;
        vp_perf_block block = {.earliest_ns = input.earliest_ns, .latest_ns = input.latest_ns};
        /* A time that is yet to come is another clock's. */
        if (map->dump == VP_DUMP_TIMED && header.time_ns <= input.latest_ns)
            block.earliest_ns = block.latest_ns = header.time_ns;
        if (header.kind == LOAD)
            read_load(map, record, size, block);
        else if (header.kind == MOVE)
            read_move(map, record, size, block);
        else if (header.kind == DEBUG_INFO)
            read_rows(map, record, size);
        else if (header.kind == UNWINDING_INFO)
            read_table(map, record, size);
    }
    return at;
}

vp_perf_answer vp_perf_map_find(const vp_perf_map *map, uint64_t address, vp_perf_moment moment,
                                vp_perf_symbol *symbol) {
    const vp_perf_block *found = NULL, *too_late = NULL;
    uint32_t link = (uint32_t)vp_map_get(&map->granules, address / GRANULE);
    /* A full map has missed whatever came to take the place of its code. */
    for (int steps = 0; link && !map->is_full && steps < LONGEST_SEARCH; steps++) {
        const vp_perf_block *block = &map->blocks.items[map->links.items[link - 1].block];
        link = map->links.items[link - 1].next;
        bool is_timed = block->earliest_ns == block->latest_ns;
        if (address < block->start || address >= block->end ||
            (block->earliest_ns > moment.time_ns && (is_timed || !moment.takes_later)))
            continue;
        bool is_placed = block->latest_ns > moment.time_ns && block->map_size && moment.map_size;
        if (is_placed && block->map_size > moment.map_size) {
            too_late = block;
            continue;
        }
        if (found && found->function != block->function)
            return VP_PERF_AMBIGUOUS;
        found = found ? found : block;
        /* Otherwise it may have come after the sample, and an older one may be meant. */
        if (is_placed || block->latest_ns <= moment.time_ns)
            break;
    }
    /* A JIT may run its code just before it tells of it. */
    found = found ? found : too_late;
    if (!found)
        return VP_PERF_MISSING;
    const char *kept = vp_intern_get(&map->functions, found->function)->bytes;
    *symbol = (vp_perf_symbol){found->function, kept + sizeof symbol->first_line, .block = found};
    if (found->row_count)
        symbol->line = vp_line_at(map->rows.items + found->first_row, found->row_count, address);
    symbol->file = symbol->name + strlen(symbol->name) + 1;
    memcpy(&symbol->first_line, kept, sizeof symbol->first_line);
    return VP_PERF_FOUND;
}

bool vp_perf_map_table(const vp_perf_map *map, const vp_perf_block *block, vp_jit_table *table) {
    if (!block->table_size)
        return false;
    *table = (vp_jit_table){block->start, block->end, block->code_hash, block->table_size};
    memcpy(table->eh_frame, map->tables.bytes + block->first_table_byte, block->table_size);
    return true;
}
