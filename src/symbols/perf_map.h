/* What a JIT has written for perf about its code, in a perf map or a jitdump file. Addresses are
 * reused, so each is looked up for a moment. Times are monotonic. */
#pragma once

#include "base/intern.h"

typedef struct {
    uint64_t start, end;
    uint64_t earliest_ns, latest_ns; /* the code was put there between these */
    uint32_t function;               /* a number in `functions` */
    uint32_t first_row, row_count;
} vp_perf_block;

typedef struct {
    uint64_t address;
    uint32_t line;
} vp_perf_row;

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

    /* Of a jitdump. Lines come before the code that they are for. */
    VP_ARRAY(vp_perf_row) rows;
    size_t waiting_rows;
    char waiting_file[1024];
    enum { VP_DUMP_UNREAD, VP_DUMP_TIMED, VP_DUMP_UNTIMED, VP_DUMP_DAMAGED } dump;
} vp_perf_map;

/* The next bytes of a file, which were written between two times. */
typedef struct {
    const uint8_t *bytes;
    size_t size;
    uint64_t earliest_ns, latest_ns;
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
} vp_perf_symbol;

typedef enum { VP_PERF_MISSING, VP_PERF_FOUND, VP_PERF_AMBIGUOUS } vp_perf_answer;

/* With `late`, a map that was written only after `time_ns` serves too. */
vp_perf_answer vp_perf_map_find(const vp_perf_map *map, uint64_t address, uint64_t time_ns,
                                bool late, vp_perf_symbol *symbol);
