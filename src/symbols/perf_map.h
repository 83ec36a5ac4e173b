/* What a JIT has written for perf about its code, in a perf map or a jitdump file. Addresses are
 * reused, so each is looked up for a moment. Times are monotonic. */
#pragma once

#include "base/buffer.h"
#include "base/intern.h"
#include "walk/generated.h"

typedef struct {
    uint64_t start, end;
    uint64_t earliest_ns, latest_ns; /* the code was put there between these */
    uint32_t function;               /* a number in `functions` */
    uint32_t map_size;               /* with its line, which is the last; 0 if that says nothing */
    uint32_t first_row, row_count;
    uint32_t first_table_byte, table_size; /* of its unwind table */
    uint64_t code_hash;
} vp_perf_block;

typedef struct {
    uint32_t block, next; /* `next` is an older link's place plus one */
} vp_perf_link;

/* Starts zeroed. Past its limits, it takes no more code. */
typedef struct {
    VP_ARRAY(vp_perf_block) blocks;
    VP_ARRAY(vp_perf_link) links;
    vp_map granules; /* the newest link's place plus one */
    vp_intern functions;
    size_t text_size;
    bool is_full;

    /* Of a jitdump. Lines and unwind tables come before the code that they are for. */
    VP_ARRAY(vp_line_row) rows;
    size_t waiting_rows;
    char waiting_file[1024];
    vp_buffer tables;
    size_t waiting_table_size;
    enum { VP_DUMP_UNREAD, VP_DUMP_TIMED, VP_DUMP_UNTIMED, VP_DUMP_DAMAGED } dump;
} vp_perf_map;

/* The next bytes of a file, which were written between two times. */
typedef struct {
    const uint8_t *bytes;
    size_t size;
    uint64_t earliest_ns, latest_ns;
    uint64_t offset;   /* in the file */
    bool is_rewritten; /* the file has had other contents, and so other sizes */
} vp_perf_input;

/* Each gives how many bytes it is done with, which may be more than it was given. The rest is to be
 * offered again, with what follows it. */
uint64_t vp_perf_map_read(vp_perf_map *map, vp_perf_input input);
uint64_t vp_jitdump_read(vp_perf_map *map, vp_perf_input input);
void vp_perf_map_free(vp_perf_map *map);

typedef struct {
    uint32_t number; /* from 1; the same wherever the function is put */
    const char *name, *file;
    uint32_t first_line, line;
    const vp_perf_block *block;
} vp_perf_symbol;

typedef enum { VP_PERF_MISSING, VP_PERF_FOUND, VP_PERF_AMBIGUOUS } vp_perf_answer;

/* When a sample was taken. */
typedef struct {
    uint64_t time_ns;
    uint32_t map_size; /* that the perf map had then; 0 if it is unknown */
    bool takes_later;  /* a map that was written only afterwards serves too */
} vp_perf_moment;

vp_perf_answer vp_perf_map_find(const vp_perf_map *map, uint64_t address, vp_perf_moment moment,
                                vp_perf_symbol *symbol);
/* False if the block has none. */
bool vp_perf_map_table(const vp_perf_map *map, const vp_perf_block *block, vp_jit_table *table);
