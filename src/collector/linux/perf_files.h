/* Follows the perf map and the jitdump file of a process as they grow. */
#pragma once

#include "platform/linux/remote.h"
#include "symbols/perf_map.h"

typedef struct {
    int fd;          /* plus one */
    uint64_t offset; /* of the first byte that is yet to be used */
    uint64_t size, changed_ns;
    bool is_rewritten;
    uint8_t last_bytes[64]; /* those before `offset`, which differ once it is written anew */
} vp_followed_file;

/* It starts zeroed, but for the first three. */
typedef struct {
    vp_remote *remote; /* NULL for this process, whose descriptors are not ours to keep */
    vp_jit_hints *hints;
    vp_jit_tables *tables; /* where its walks look for the unwind tables of the jitdump file */
    uint32_t inner_pid;    /* as the process knows it */
    uint32_t user;         /* who may own the files, beside root */
    uint64_t started_ns;   /* Unix time */
    char *dump_path;       /* NULL until the process is seen to map one */
    vp_followed_file map_file, dump_file;
    vp_perf_map map, dump;
    uint64_t read_ns, read_bytes;
} vp_perf_files;

/* Learns who the process is, while it can still be asked. */
void vp_perf_files_open(vp_perf_files *self, vp_remote *process, uint32_t inner_pid);
void vp_perf_files_free(vp_perf_files *self);
/* For each executable file that the process maps. */
void vp_perf_files_note_mapping(vp_perf_files *self, const char *path);
/* As vp_perf_map_find(). It catches up if need be. */
vp_perf_answer vp_perf_files_find(vp_perf_files *self, uint64_t address, vp_perf_moment moment,
                                  vp_perf_symbol *symbol);
