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
    uintptr_t jit_descriptor;       /* that of GDB's JIT interface, likewise */
    bool is_searched, is_too_large; /* for one that it does not export; to do so unprompted */
    bool holds_v8, holds_jvm;
    vp_extension extension;
    char path[];
} vp_known_file;

/* Starts zeroed. */
typedef struct {
    vp_map by_identity;
    vp_symbols *symbols;
    vp_walk *walk; /* for making walkers, which may happen in the middle of the collector's walk */
    uint8_t (*copies)[VP_PAGE];
} vp_catalog;

/* For a search that is repeated ever more rarely. Starts zeroed. */
typedef struct {
    uint64_t next_ns, interval_ns;
} vp_back_off;

void vp_back_off_from(vp_back_off *self, uint64_t now_ns);

/* False when memory ran out. */
bool vp_catalog_open(vp_catalog *catalog);
/* Only for one that has made no walker. It is left zeroed. */
void vp_catalog_free(vp_catalog *catalog);
/* The file of a mapping whose name is its path. NULL when memory ran out. */
vp_known_file *vp_catalog_file(vp_catalog *catalog, const vp_mapping *mapping);
/* Begins the catalog's walk, for reading that process's memory. */
vp_walk *vp_catalog_begin_walk(vp_catalog *catalog, vp_memory_source *source);
/* Reads the file's exports from a process that has it loaded, unless they are known. */
void vp_catalog_examine(vp_catalog *catalog, vp_known_file *file, const vp_mapping *mapping,
                        vp_memory_source *source);
/* Gives the symbol the name that `python`, which may be NULL, has for it, if there is one. */
void vp_catalog_name_method(vp_catalog *catalog, vp_known_file *file, const vp_module_file *module,
                            vp_walker *python, vp_symbol *symbol);
/* Which symbol tables are searched for a JIT that does not export its descriptor, beside LLVM's. */
typedef enum { VP_SEARCH_NONE, VP_SEARCH_SMALL, VP_SEARCH_ALL } vp_jit_search;

/* Adds what the file tells of a JIT. */
void vp_catalog_give_jit_hints(vp_catalog *catalog, vp_known_file *file,
                               const vp_module_file *module, vp_jit_hints *hints,
                               vp_jit_search search);
/* As in vp_target_methods. `python` may be NULL. */
void vp_catalog_locate_generated(vp_catalog *catalog, vp_memory_source *source, vp_walker *python,
                                 vmprof_code_info *info, char file[VMPROF_MAX_TEXT]);
/* As vp_walker_for(), for a module of that process. */
vp_walker *vp_catalog_make_walker(vp_catalog *catalog, vp_known_file *file,
                                  const vp_mapping *mapping, vp_memory_source *source,
                                  vp_error *problem);
