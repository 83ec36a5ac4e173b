/* A module as the loader has laid it out, in this process or another. Only memory is read, so a
 * file that has been stripped or deleted serves as well as any. Nothing here allocates. */
#pragma once

#include <stdatomic.h>

#include "platform/memory.h"

/* Linkers make two to five, and a tool that patches a binary adds one or two. */
enum { VP_MAX_SEGMENTS = 12 };

enum { VP_ELF_COMPRESSED = 1 << 11 }; /* SHF_COMPRESSED, which glibc 2.17 does not name */

typedef struct {
    uintptr_t low, high;
    uintptr_t zeros; /* from here on, nothing came from the file */
    bool writable, executable;
} vp_segment;

typedef struct {
    const char *path; /* the caller's; "" if unknown */
    uintptr_t bias;   /* what the loader added to the file's addresses */
    uintptr_t low, high;
    size_t segment_count;
    vp_segment segments[VP_MAX_SEGMENTS]; /* the readable ones */

    /* ELF's dynamic tables. */
    uintptr_t symbols, names, gnu_hash, sysv_hash;
    uintptr_t relocations, relocations_end; /* those that may name a symbol */
    bool needs_versions;                    /* of symbols, which glibc has and musl has not */
} vp_loaded_image;

/* Reads a 64-bit module's `count` program headers. False if they are unreadable, or it has no
 * dynamic symbols. Only where modules are ELF files. */
bool vp_loaded_image_from_elf(vp_loaded_image *image, vp_memory_reader *memory, uintptr_t bias,
                              uintptr_t program_headers, size_t count, const char *path);

/* The address of a function or variable that the module defines and exports; or 0. */
uintptr_t vp_loaded_image_symbol(const vp_loaded_image *image, vp_memory_reader *memory,
                                 const char *name);
/* The size of the same in bytes; 0 if the module does not say. */
size_t vp_loaded_image_symbol_size(const vp_loaded_image *image, vp_memory_reader *memory,
                                   const char *name);

/* Finds where the module's own code has these exported variables. That is not always in the module:
 * an executable that refers to a library's variable gets a copy, which everyone then uses. */
enum { VP_MAX_VARIABLES = 32 };
void vp_loaded_image_variables(const vp_loaded_image *image, vp_memory_reader *memory,
                               const char *const *names, uintptr_t *addresses, size_t count);

/* A module of this process, for vp_next_own_image(). */
typedef struct {
    vp_loaded_image image;
    /* It came with the program, and so is never unloaded. Its thread-local variables then lie at
     * the same distance from every thread; `variables` are the calling thread's, where known. */
    bool is_resident;
    void *variables;
    size_t variables_size;
} vp_own_image;

/* How far earlier calls of vp_next_own_image() have got. Starts zeroed. */
typedef struct {
    atomic_uint_least64_t progress;
} vp_image_cursor;

/* Gives the next module of this process that is `wanted`. False if there is no more. A module may
 * come again once any has been unloaded. It takes the loader's lock, under which `wanted` runs. */
bool vp_next_own_image(vp_image_cursor *cursor,
                       bool (*wanted)(const vp_loaded_image *, vp_memory_reader *),
                       vp_own_image *found);

/* Reads this process in place, and so only what the loader vouches for. */
#define VP_TRUSTING_READER ((vp_memory_reader){.low = 1, .high = UINTPTR_MAX})

/* NULL if the address is in none. */
static inline const vp_segment *vp_loaded_image_segment(const vp_loaded_image *image,
                                                        uintptr_t address) {
    for (size_t i = 0; i < image->segment_count; i++)
        if (address >= image->segments[i].low && address < image->segments[i].high)
            return &image->segments[i];
    return NULL;
}

static inline void vp_loaded_image_add_segment(vp_loaded_image *image, vp_segment segment) {
    if (image->segment_count == VP_MAX_SEGMENTS || segment.low > segment.zeros ||
        segment.zeros > segment.high)
        return;
    if (!image->segment_count || segment.low < image->low)
        image->low = segment.low;
    if (segment.high > image->high)
        image->high = segment.high;
    image->segments[image->segment_count++] = segment;
}
