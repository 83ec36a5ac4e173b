/* The modules of another process, and the interpreters in them. They become known from its
 * recorder's messages, and from its "maps" file. */
#pragma once

#include "collector/linux/catalog.h"
#include "collector/linux/perf_files.h"
#include "collector/target.h"
#include "platform/linux/remote.h"
#include "recorder/linux/announce.h"

typedef struct {
    vp_known_file *file;
    bool is_settled; /* any interpreter in it has its walker, or cannot have one */
} vp_remote_module;

typedef struct {
    vp_mapping_table table; /* first, so that its callback can get from that to this */
    vp_catalog *catalog;
    vp_remote *remote;
    const char *executable;
    VP_ARRAY(vp_remote_module) modules; /* by number */
    vp_map announced;                   /* a module's number, by the recorder's */
    uint64_t listed_ns, listing_cost_ns;
    vp_back_off listings;

    vp_walkers walkers;
    vp_source_reader read_source; /* for those walkers */
    uintptr_t label_table;        /* 0 until one is found */
    vp_error problem;             /* with an interpreter, if its message is not empty */

    vp_jit_hints *jit_hints;
    vp_perf_files *perf_files;
    vp_back_off jit_searches;
} vp_remote_modules;

/* It starts zeroed, but for its catalog, process, executable, reader, hints and files. */
void vp_remote_modules_free(vp_remote_modules *self);
/* Before a walk: looks for new interpreters, if it is time to. */
void vp_remote_modules_refresh(vp_remote_modules *self);
/* For a process that runs generated code without a name: looks for its JIT, if it is time to. */
void vp_remote_modules_find_jits(vp_remote_modules *self);
/* False if the message is unsound. */
bool vp_remote_modules_receive(vp_remote_modules *self, const vp_module_message *message,
                               size_t size);

/* These are as in vp_target_methods. */
vp_walker *vp_remote_modules_namer(vp_remote_modules *self, const char *name);
bool vp_remote_modules_describe(vp_remote_modules *self, uint32_t number, vp_native_module *module);
vp_symbol vp_remote_modules_symbol(vp_remote_modules *self, vp_place place);
