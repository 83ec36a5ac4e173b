/* Names the native functions of any process, one file at a time. */
#pragma once

#include "symbols/elf/image.h"
#include "symbols/symbols.h"
#include "walk/native/elf/mappings.h"

/* A file, and a process that has it loaded. */
typedef struct vp_module_file vp_module_file;
struct vp_module_file {
    uint32_t number; /* the same whichever process it is; small, and not 0 */
    const char *path, *build_id;
    vp_memory_source *source; /* NULL for this process */
    uint32_t module;          /* its number there */
    const vp_mapping *mapping;
    /* Gives an empty image if the file that was loaded is no longer to be had. */
    vp_image (*open)(const vp_module_file *self);
};

vp_module_file vp_own_module_file(uint32_t module);
vp_symbol vp_symbols_find_in(vp_symbols *symbols, const vp_module_file *file, uint32_t address);

/* Leaves the image empty unless the file has that fingerprint. */
bool vp_image_open_if_same(vp_image *image, const char *path, const vp_fingerprint *print);
/* Every process has the same. */
vp_image vp_vdso_image(void);
