#include "symbols/elf/table.h"

#include <stdlib.h>
#include <string.h>

#include "base/compiler.h"
#include "symbols/names.h"

/* Symbols are read 48 KiB at a time, which takes few reads and little memory. */
enum { BATCH = 2048 };
/* Each symbol in a bucket costs a read at look-up, and each bucket costs memory. */
enum { SYMBOLS_A_BUCKET = 4 };
/* The linker can fold thousands of equal functions into one, and any of their names will do. */
enum { MOST_ALIASES = 32 };

static bool is_function(const Elf64_Sym *symbol) {
    unsigned type = ELF64_ST_TYPE(symbol->st_info);
    /* Assembly often leaves out the type; a local without a size is then only a label. */
    bool untyped =
        type == STT_NOTYPE && (symbol->st_size || ELF64_ST_BIND(symbol->st_info) != STB_LOCAL);
    return (type == STT_FUNC || type == STT_GNU_IFUNC || untyped) && symbol->st_name &&
           symbol->st_shndx != SHN_UNDEF && symbol->st_shndx != SHN_ABS;
}

bool vp_symbol_table_load(vp_symbol_table *table, const vp_image *image,
                          const vp_symbol_section *section, uint32_t low, uint32_t high) {
    size_t count = VP_MIN(section->entries.size / sizeof(Elf64_Sym), UINT32_MAX);
    *table = (vp_symbol_table){0};
    if (!count || low >= high)
        return false;
    *table = (vp_symbol_table){*section, low, high};
    while (table->shift < 31 && (high - low) >> table->shift > count / SYMBOLS_A_BUCKET)
        table->shift++;
    table->buckets = calloc(((high - low) >> table->shift) + 1, sizeof *table->buckets);
    table->next = malloc(count * sizeof *table->next);
    Elf64_Sym *batch = malloc(BATCH * sizeof *batch);
    bool ok = table->buckets && table->next && batch;
    for (size_t first = 0; ok && first < count; first += BATCH) {
        size_t size = VP_MIN(BATCH, count - first);
        ok = vp_image_read(image, section->entries.offset + first * sizeof *batch, batch,
                           size * sizeof *batch);
        for (size_t i = 0; ok && i < size; i++) {
            if (batch[i].st_value < low || batch[i].st_value >= high || !is_function(&batch[i]))
                continue;
            uint32_t *bucket = &table->buckets[(batch[i].st_value - low) >> table->shift];
            table->next[first + i] = *bucket;
            *bucket = (uint32_t)(first + i);
        }
    }
    free(batch);
    if (!ok)
        vp_symbol_table_free(table);
    return ok;
}

void vp_symbol_table_free(vp_symbol_table *table) {
    free(table->buckets);
    free(table->next);
    *table = (vp_symbol_table){0};
}

/* The symbols that start last at or before an address. */
typedef struct {
    Elf64_Sym symbols[MOST_ALIASES];
    size_t count;
} aliases;

static void consider(aliases *best, const Elf64_Sym *symbol) {
    if (best->count && symbol->st_value > best->symbols[0].st_value)
        best->count = 0;
    if (!best->count ||
        (symbol->st_value == best->symbols[0].st_value && best->count < MOST_ALIASES))
        best->symbols[best->count++] = *symbol;
}

/* Ranks the aliases of a function. The name that a programmer would have written gets the lowest
 * rank. */
static size_t obscurity(const Elf64_Sym *symbol, const char *name, bool superseded) {
    return (size_t)superseded << 24 | VP_MIN(strspn(name, "_"), 3) << 20 |
           (size_t)(ELF64_ST_BIND(symbol->st_info) == STB_LOCAL) << 16 | strlen(name);
}

static bool choose(const vp_symbol_table *table, const vp_image *image, const aliases *choice,
                   vp_found_symbol *found) {
    size_t lowest = SIZE_MAX;
    char name[VP_MAX_NAME];
    for (const Elf64_Sym *next = choice->symbols; next < choice->symbols + choice->count; next++) {
        if (!vp_image_text(image, &table->section.names, next->st_name, name, sizeof name))
            continue;
        bool superseded = strchr(name, '@') && !strstr(name, "@@");
        vp_name_drop_suffixes(name);
        size_t rank = obscurity(next, name, superseded);
        if (rank < lowest) {
            lowest = rank;
            found->start = (uint32_t)next->st_value;
            found->size = (uint32_t)VP_MIN(next->st_size, table->high - next->st_value);
            memcpy(found->name, name, strlen(name) + 1);
        }
    }
    return lowest != SIZE_MAX;
}

bool vp_symbol_table_find(const vp_symbol_table *table, const vp_image *image, uint32_t address,
                          vp_found_symbol *found) {
    if (address < table->low || address >= table->high)
        return false;
    aliases holding = {0}, unsized = {0};
    uint64_t last_ended = 0; /* the start of the last function that ends before the address */
    size_t bucket = (address - table->low) >> table->shift;
    do {
        for (uint32_t number = table->buckets[bucket]; number; number = table->next[number]) {
            Elf64_Sym symbol;
            if (!vp_image_read(image, table->section.entries.offset + number * sizeof symbol,
                               &symbol, sizeof symbol))
                return false;
            if (symbol.st_value > address)
                continue;
            if (address - symbol.st_value < symbol.st_size)
                consider(&holding, &symbol);
            else if (!symbol.st_size)
                consider(&unsized, &symbol);
            else
                last_ended = VP_MAX(last_ended, symbol.st_value);
        }
    } while (!holding.count && !last_ended && bucket--);
    if (holding.count)
        return choose(table, image, &holding, found);
    return unsized.symbols[0].st_value > last_ended && choose(table, image, &unsized, found);
}

uint64_t vp_symbol_table_variable(const vp_image *image, const vp_symbol_section *section,
                                  const char *name, uint64_t size) {
    size_t count = section->entries.size / sizeof(Elf64_Sym);
    Elf64_Sym *batch = malloc(BATCH * sizeof *batch);
    uint64_t address = 0;
    char text[64];
    for (size_t first = 0; batch && !address && first < count; first += BATCH) {
        size_t taken = VP_MIN(BATCH, count - first);
        if (!vp_image_read(image, section->entries.offset + first * sizeof *batch, batch,
                           taken * sizeof *batch))
            break;
        for (const Elf64_Sym *symbol = batch; symbol < batch + taken; symbol++)
            if (ELF64_ST_TYPE(symbol->st_info) == STT_OBJECT && symbol->st_size == size &&
                vp_image_text(image, &section->names, symbol->st_name, text, sizeof text) &&
                !strcmp(text, name))
                address = symbol->st_value;
    }
    free(batch);
    return address;
}
