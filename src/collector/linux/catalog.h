/* The executables and libraries of all of a collector's processes. What is learnt of a file from
 * one process serves the others, even those that end before they can be read. */
#pragma once

#include "base/array.h"
#include "base/error.h"
#include "base/map.h"
#include "collector/linux/extensions.h"
#include "symbols/elf/symbols.h"
#include "walk/walk.h"

typedef struct {
    uint32_t number;
    vp_build_id build_id;
    bool is_examined, holds_interpreter;
    /* Names the functions and lines of its interpreter, as if the file lay at that bias. */
    vp_walker *namer;
    uintptr_t namer_bias;
    /* Exported symbols of ours and of the C library's, without the bias; 0 if it lacks them. */
    uintptr_t label_table, process_exit, thread_exit;
    uintptr_t jit_descriptor; /* that of GDB's JIT interface, likewise */
    bool is_searched;         /* for one that it does not export */
    bool holds_v8, holds_jvm;
    vp_extension extension;
    char path[];
} vp_known_file;

/* Starts zeroed, and lasts as long as the process. */
typedef struct {
    vp_map by_identity;
    vp_symbols *symbols;
    vp_walk *walk; /* for making walkers, which may happen in the middle of the collector's walk */
    uint8_t (*copies)[VP_PAGE];
} vp_catalog;

/* False when memory ran out. */
bool vp_catalog_open(vp_catalog *catalog);
/* The file of a mapping whose name is its path. NULL when memory ran out. */
vp_known_file *vp_catalog_file(vp_catalog *catalog, const vp_mapping *mapping);
/* Begins the catalog's walk, for reading that process's memory. */
vp_walk *vp_catalog_begin_walk(vp_catalog *catalog, vp_memory_source *source);
/* Reads the file's exports from a process that has it loaded, unless they are known. */
void vp_catalog_examine(vp_catalog *catalog, vp_known_file *file, const vp_mapping *mapping,
                        vp_memory_source *source);
/* Learns what `python`, which may be NULL, calls the function at that address in the file. */
void vp_catalog_find_methods(vp_catalog *catalog, vp_known_file *file, const vp_mapping *mapping,
                             vp_memory_source *source, vp_walker *python, uint32_t function);
/* As vp_walker_for(), for a module of that process. */
vp_walker *vp_catalog_make_walker(vp_catalog *catalog, vp_known_file *file,
                                  const vp_mapping *mapping, vp_memory_source *source,
                                  vp_error *problem);
