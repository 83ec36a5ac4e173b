/* An ELF file that may be damaged, or shrink while it is read: so it is never mapped. */
#pragma once

#include <elf.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct {
    int fd;               /* -1 when closed or in memory */
    const uint8_t *bytes; /* when in memory */
    uint64_t size, stamp; /* the stamp changes when the file does */
} vp_image;

bool vp_image_open(vp_image *image, const char *path);
vp_image vp_image_in_memory(const void *bytes, size_t size);
/* Whether it is a file, and that has not been written to since it was opened. */
bool vp_image_is_unchanged(const vp_image *image);
void vp_image_close(vp_image *image);
bool vp_image_read(const vp_image *image, uint64_t offset, void *into, size_t size);

typedef struct {
    uint64_t offset, size, address, entry_size;
} vp_section;

typedef struct {
    vp_section entries, names;
} vp_symbol_section;

/* Where the sections that matter are. One that is absent has a size of 0. */
typedef struct {
    vp_symbol_section symtab, dynsym;
    vp_section plts[3], relocations[2], debug_link, build_id;
    bool has_lines, lines_compressed;
} vp_layout;

bool vp_image_layout(const vp_image *image, vp_layout *layout);
/* Copies the string at `offset` in a section, cut to fit. False if it is empty or unreadable. */
bool vp_image_text(const vp_image *image, const vp_section *section, uint64_t offset, char *into,
                   size_t capacity);
bool vp_image_has_build_id(const vp_image *image, const vp_layout *layout, const char *build_id);

enum { VP_LONGEST_PATH = 4096 };
/* Opens the separate debug file of the module at `path`, and puts its path in `found`. `module` is
 * closed, and its layout empty, when the module's own file is gone. */
bool vp_debug_file_open(const vp_image *module, const vp_layout *layout, const char *path,
                        const char *build_id, vp_image *debug, vp_layout *debug_layout,
                        char found[VP_LONGEST_PATH]);
