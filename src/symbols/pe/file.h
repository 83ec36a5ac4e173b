/* A PE file on disk, mapped to be read. Nothing in it is trusted. */
#pragma once

#include "profile/records.h"
#include "walk/native/pe/format.h"

typedef struct {
    const uint8_t *bytes;
    uint64_t size;
    const IMAGE_NT_HEADERS *headers;
    const IMAGE_SECTION_HEADER *sections;
} vp_pe_file;

/* False unless it is still that very build. */
bool vp_pe_open(vp_pe_file *file, const vp_module *module);
void vp_pe_close(vp_pe_file *file);

/* Each is NULL unless all `size` bytes are there: by place in the file, or in the loaded image. */
const void *vp_pe_bytes(const vp_pe_file *file, uint64_t offset, uint64_t size);
const void *vp_pe_at(const vp_pe_file *file, uint32_t address, uint64_t size);

/* Whether the module has a .pdb file beside it. */
bool vp_pe_has_debug_file(const char *path);
