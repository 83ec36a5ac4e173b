/* Finds functions in a symbol table that stays on disk. Its index takes 5 bytes a symbol. */
#pragma once

#include "profile/records.h"
#include "symbols/elf/image.h"

typedef struct {
    vp_symbol_section section;
    uint32_t low, high; /* the addresses that it covers */
    unsigned shift;     /* from an address to its bucket */
    uint32_t *buckets;  /* the first symbol that starts in each, or 0 */
    uint32_t *next;     /* by symbol: the next of its bucket */
} vp_symbol_table;

typedef struct {
    uint32_t start, size; /* a size of 0 is unknown */
    char name[VP_MAX_NAME];
} vp_found_symbol;

bool vp_symbol_table_load(vp_symbol_table *table, const vp_image *image,
                          const vp_symbol_section *section, uint32_t low, uint32_t high);
void vp_symbol_table_free(vp_symbol_table *table);
/* The function that holds `address`, or else one of unknown size that starts last before it. */
bool vp_symbol_table_find(const vp_symbol_table *table, const vp_image *image, uint32_t address,
                          vp_found_symbol *found);

/* The address of the variable of that name and size, or 0. It reads the whole table. */
uint64_t vp_symbol_table_variable(const vp_image *image, const vp_symbol_section *section,
                                  const char *name, uint64_t size);

/* If `address` is in a PLT, gives its entry, and the name of the entry's target or "". When that
 * is chosen at load time and has no name of its own, `*chooser` is the function that chooses. */
bool vp_plt_find(const vp_image *image, const vp_layout *layout, uint32_t address,
                 vp_found_symbol *found, uint32_t *chooser);
