/* Every module that a process has been seen to map. A record is one file at one address, and never
 * changes. Since the loader can unload a module unseen, nothing trusts a record until it has found
 * the file's fingerprint in memory. There are no locks, so a fork leaves nothing held.
 * All safe in a signal handler. */
#pragma once

#include <elf.h>
#include <stdatomic.h>

#include "walk/native/elf/reader.h"
#include "walk/native/elf/rules.h"
#include "walk/native/modules.h"

enum { VP_MAX_MAPPINGS = 8192, VP_MAX_BUILD_ID = 32 };

/* A hash of the build ID or, without one, of the beginning of the unwind tables. */
typedef struct {
    uint64_t hash, file_offset;
    uintptr_t address;
    uint32_t size;
} vp_fingerprint;

typedef struct {
    uintptr_t start, end; /* of its code */
    uintptr_t bias;
    uintptr_t index;                   /* .eh_frame_hdr, or 0 */
    uintptr_t tables_low, tables_high; /* the segment that holds it */
    uint64_t tables_offset;            /* of that segment in the file */
    uintptr_t segments;                /* its program headers */
    uint32_t segment_count;
    vp_fingerprint fingerprint;
    uint64_t name_hash;
    const char *name; /* the loader's: perhaps relative, or empty */
    uint8_t build_id[VP_MAX_BUILD_ID], build_id_size;
    bool permanent; /* loaded with the program, so never unloaded */
} vp_mapping;

/* What the loader knows of a module. The first two are addresses. */
typedef struct {
    uintptr_t name, segments, bias;
    size_t segment_count;
    bool permanent;
} vp_loader_entry;

typedef struct vp_mapping_table vp_mapping_table;
struct vp_mapping_table {
    /* Modules are numbered from 1. */
    size_t capacity;
    vp_mapping *mappings;
    _Atomic uint8_t *states;
    char *names; /* VP_MEAN_MODULE_NAME bytes for each */
    vp_cached_rule (*rules)[2];
    _Atomic size_t mappings_taken, names_taken;
    atomic_bool any_retired;

    /* Where the C library calls a thread's first function, these tell its root. */
    uintptr_t entry_point, process_exit, thread_exit;
    /* For another process: adds the module at an address that no known one holds, if there is one.
     */
    void (*discover)(vp_mapping_table *self, uintptr_t address);
    /* For another process: keeps pages of unwind tables from one walk to the next. */
    vp_memory_reader *page_cache;
};

enum { VP_MEAN_MODULE_NAME = 64 };

extern vp_mapping_table vp_own_mappings;

/* That of the process which `memory` reads. */
static inline vp_mapping_table *vp_mappings_of(const vp_memory_reader *memory) {
    return memory->source ? memory->source->modules : &vp_own_mappings;
}

static inline const vp_mapping *vp_mappings_get(const vp_mapping_table *table, uint32_t module) {
    return &table->mappings[module];
}

/* Each returns the module's number, old or new; 0 if it cannot be read or there is no room. */
uint32_t vp_mappings_add(vp_memory_reader *memory, const vp_loader_entry *entry);
/* For one that was described elsewhere. */
uint32_t vp_mappings_insert(vp_mapping_table *table, const vp_mapping *mapping, const char *name);
/* Reads what a module's headers say. It gets no name. */
bool vp_mapping_describe(vp_memory_reader *memory, const vp_loader_entry *entry,
                         vp_mapping *mapping);
/* The module that holds `address` right now, or 0. */
uint32_t vp_mappings_find(vp_memory_reader *memory, uintptr_t address);
/* Whether the module is still loaded. If not, it is retired. */
bool vp_mappings_check(vp_memory_reader *memory, uint32_t module);
void vp_mappings_retire(vp_mapping_table *table, uint32_t module);
bool vp_mappings_is_live(const vp_mapping_table *table, uint32_t module);
uint32_t vp_mappings_count(const vp_mapping_table *table);

/* Lower-case hexadecimal. */
typedef struct {
    char text[2 * VP_MAX_BUILD_ID + 1];
} vp_build_id;
vp_build_id vp_build_id_of(const vp_mapping *mapping);

/* glibc's _dl_find_object, where there is one: it knows a library from before its constructors. */
typedef int vp_object_finder(void *address, void *result);
void vp_mappings_use_finder(vp_object_finder *finder);

enum { VP_LONGEST_FINGERPRINT = 384 };
bool vp_fingerprint_hash(vp_memory_reader *memory, uintptr_t address, size_t size, uint64_t *hash);

/* For modules that another thread may be unloading: it copies, wherever the system allows that. */
static inline vp_memory_reader vp_copying_reader(uint8_t (*copies)[VP_PAGE]) {
    uint8_t byte = 0;
    return (vp_memory_reader){.copies =
                                  vp_memory_copy(copies, (uintptr_t)&byte, 1) ? copies : NULL};
}

static inline vp_reader vp_mapping_reader(const vp_mapping *mapping, vp_memory_reader *memory) {
    return mapping->permanent && !memory->source
               ? (vp_reader){memory, mapping->tables_low, mapping->tables_high}
               : (vp_reader){memory, .cache = vp_mappings_of(memory)->page_cache};
}
