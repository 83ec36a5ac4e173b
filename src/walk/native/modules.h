/* The executable and libraries of this process. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "platform/memory.h"

/* An address in a form that outlives its module's mapping. */
typedef struct {
    uint32_t module;  /* from 1, below 2^29; never stands for two different files */
    uint32_t address; /* as in the module's file: without the load bias */
} vp_place;

typedef struct {
    const char *path; /* absolute, or "[vdso]" */
    const char *build_id;
    uintptr_t bias;
} vp_loaded_module;

/* Catches up with the loader, at almost no cost when nothing changed. Called before the first
 * walk, then often by the collector. It takes the loader's lock: not for a signal handler. */
void vp_modules_refresh(void);

/* Finds the files of the modules that were loaded by a relative name, which can be done only while
 * they are loaded. It allocates. Only ELF modules have such names. */
void vp_modules_resolve_names(void);

/* Safe in a signal handler. */
bool vp_modules_find(uintptr_t address, vp_place *place);
/* The same, in the process that `memory` reads. */
bool vp_modules_find_in(vp_memory_reader *memory, uintptr_t address, vp_place *place);

/* Valid for the life of the process, even once unloaded. Not for a signal handler. */
const vp_loaded_module *vp_modules_get(uint32_t module);
