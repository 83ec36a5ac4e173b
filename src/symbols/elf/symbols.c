#include "symbols/elf/symbols.h"

#include <sys/auxv.h>

#include "base/array.h"
#include "base/compiler.h"
#include "platform/output.h"
#include "symbols/debuginfod.h"
#include "symbols/elf/table.h"
#include "walk/native/cpu.h"
#include "walk/native/elf/eh_frame.h"
#include "walk/native/elf/mappings.h"

typedef struct {
    uint32_t start, size;
    char *name;
} known_function;

typedef struct {
    bool loaded, has_lines, exports_only;
    vp_layout layout;
    vp_symbol_table table;
    char *debug_path; /* when the table is a separate file's */
    uint64_t stamp, debug_stamp;
    VP_ARRAY(known_function) known; /* by start: most new addresses are in a function seen before */
} module_symbols;

struct vp_symbols {
    VP_ARRAY(module_symbols *) modules;
    uint32_t open_module; /* whose file `image` is; 0 for none */
    vp_image image;
    vp_found_symbol found;
    char path[VP_LONGEST_PATH];
    uint8_t pages[VP_CACHED_PAGES][VP_PAGE];
};

vp_symbols *vp_symbols_new(void) {
    return calloc(1, sizeof(vp_symbols));
}

static void unload(module_symbols *module) {
    vp_symbol_table_free(&module->table);
    free(module->debug_path);
    for (size_t i = 0; i < module->known.count; i++)
        free(module->known.items[i].name);
    vp_array_free(&module->known);
    *module = (module_symbols){0};
}

static void close_image(vp_symbols *symbols) {
    if (symbols->open_module)
        vp_image_close(&symbols->image);
    symbols->open_module = 0;
}

void vp_symbols_free(vp_symbols *symbols) {
    if (!symbols)
        return;
    close_image(symbols);
    for (size_t i = 0; i < symbols->modules.count; i++) {
        if (symbols->modules.items[i])
            unload(symbols->modules.items[i]);
        free(symbols->modules.items[i]);
    }
    vp_array_free(&symbols->modules);
    free(symbols);
}

static module_symbols *symbols_of(vp_symbols *symbols, uint32_t module) {
    if (!vp_array_reserve(&symbols->modules, (size_t)module + 1))
        return NULL;
    while (symbols->modules.count <= module)
        symbols->modules.items[symbols->modules.count++] = NULL;
    if (!symbols->modules.items[module])
        symbols->modules.items[module] = calloc(1, sizeof(module_symbols));
    return symbols->modules.items[module];
}

bool vp_image_open_if_same(vp_image *image, const char *path, const vp_fingerprint *print) {
    uint8_t bytes[VP_LONGEST_FINGERPRINT];
    vp_memory_reader memory = {(uintptr_t)bytes, (uintptr_t)(bytes + sizeof bytes)};
    uint64_t hash;
    if (vp_image_open(image, path) &&
        vp_image_read(image, print->file_offset, bytes, print->size) &&
        vp_fingerprint_hash(&memory, memory.low, print->size, &hash) && hash == print->hash)
        return true;
    vp_image_close(image);
    return false;
}

vp_image vp_vdso_image(void) {
    const Elf64_Ehdr *header = (const Elf64_Ehdr *)getauxval(AT_SYSINFO_EHDR);
    return vp_image_in_memory(header,
                              header ? header->e_shoff + header->e_shnum * sizeof(Elf64_Shdr) : 0);
}

static void load(vp_symbols *symbols, module_symbols *into, const vp_module_file *file,
                 const vp_image *image) {
    const vp_mapping *mapping = file->mapping;
    uint32_t low = (uint32_t)(mapping->start - mapping->bias);
    uint32_t high = (uint32_t)(mapping->end - mapping->bias);
    vp_layout *layout = &into->layout, debug_layout;
    vp_image debug;
    unload(into);
    into->loaded = true;
    into->stamp = image->stamp;
    vp_image_layout(image, layout);
    into->has_lines = layout->has_lines;
    bool has_table = vp_symbol_table_load(&into->table, image, &layout->symtab, low, high);
    if ((!has_table || !into->has_lines) &&
        vp_debug_file_open(image, layout, file->path, file->build_id, &debug, &debug_layout,
                           symbols->path)) {
        /* Unpacking a distribution's debug files would slow every report, for lines of source
         * that the user does not have. */
        bool from_distribution = !strncmp(symbols->path, "/usr/lib/debug/", 15);
        into->has_lines |=
            debug_layout.has_lines && !(from_distribution && debug_layout.lines_compressed);
        if (!has_table && debug_layout.symtab.entries.size)
            into->debug_path = strdup(symbols->path);
        if (into->debug_path) {
            into->debug_stamp = debug.stamp;
            vp_symbol_table_load(&into->table, &debug, &debug_layout.symtab, low, high);
            has_table = true;
        }
        vp_image_close(&debug);
    }
    into->exports_only = !has_table;
    into->has_lines |= !has_table && vp_debuginfod_is_wanted();
    if (!has_table)
        vp_symbol_table_load(&into->table, image, &layout->dynsym, low, high);
    into->has_lines &= file->build_id[0] != 0; /* or no reader could tell that it is this file */
}

static bool find_in_table(const module_symbols *module, const vp_image *image, uint32_t address,
                          vp_found_symbol *found) {
    if (!module->debug_path)
        return vp_symbol_table_find(&module->table, image, address, found);
    vp_image debug;
    bool ok = vp_image_open(&debug, module->debug_path) && debug.stamp == module->debug_stamp &&
              vp_symbol_table_find(&module->table, &debug, address, found);
    vp_image_close(&debug);
    return ok;
}

static bool find_stub(const module_symbols *module, const vp_image *image, uint32_t address,
                      vp_found_symbol *found) {
    uint32_t chooser;
    if (!vp_plt_find(image, &module->layout, address, found, &chooser))
        return false;
    uint32_t start = found->start, size = found->size;
    if (chooser && !(find_in_table(module, image, chooser, found) && found->start == chooser))
        found->name[0] = 0;
    found->start = start;
    found->size = size;
    size_t length = strlen(found->name);
    if (length)
        memcpy(found->name + VP_MIN(length, sizeof found->name - 5), "@plt", 5);
    return true;
}

/* A module's unwind tables, as its file has them. */
typedef struct {
    vp_memory_source source;
    const vp_image *image;
    const vp_mapping *mapping;
} tables_in_file;

static bool copy_from_file(vp_memory_source *source, void *into, uintptr_t address, size_t size) {
    const tables_in_file *self = (tables_in_file *)source;
    uint64_t offset = address - self->mapping->tables_low + self->mapping->tables_offset;
    memset(into, 0, size);
    return offset < self->image->size &&
           vp_image_read(self->image, offset, into, VP_MIN(size, self->image->size - offset));
}

static bool read_code(const vp_image *image, uint32_t address, void *into, size_t size) {
    Elf64_Ehdr header;
    Elf64_Phdr segment;
    for (size_t i = 0;
         vp_image_read(image, 0, &header, sizeof header) && i < header.e_phnum &&
         vp_image_read(image, header.e_phoff + i * sizeof segment, &segment, sizeof segment);
         i++)
        if (segment.p_type == PT_LOAD && address - segment.p_vaddr < segment.p_filesz)
            return vp_image_read(image, segment.p_offset + (address - segment.p_vaddr), into, size);
    return false;
}

/* For code that nothing describes, in a gap that begins at `low`: where its function seems to
 * begin. The search ends at a round address, so that neighbours agree on it. */
static uint32_t guess_start(vp_symbols *symbols, uint32_t low, uint32_t address) {
    enum { STEP = VP_FUNCTION_ALIGNMENT, BLOCK = 32 << 10 };
    uint8_t *code = (uint8_t *)symbols->pages;
    uint32_t last = address - address % STEP, block = address - address % BLOCK;
    low = VP_MAX(low, block - VP_MIN(block, (uint32_t)BLOCK));
    if (last < low)
        return low;
    low += (0 - low) % STEP;
    if (!read_code(&symbols->image, low, code, last - low + STEP))
        return low;
    for (uint32_t start = last; start > low; start -= STEP)
        if (vp_cpu_begins_function(code + (start - low)))
            return start;
    return low;
}

/* Settles what the symbol table left open, by the function's entry in the unwind tables. The
 * process may be gone, so its memory serves only if the file does not. */
static void find_extent(vp_symbols *symbols, const vp_module_file *file, uint32_t address,
                        bool named, vp_found_symbol *found) {
    const vp_mapping *mapping = file->mapping;
    tables_in_file tables = {{copy_from_file}, &symbols->image, mapping};
    vp_memory_reader memory = {.copies = symbols->pages, .source = file->source};
    bool loaded = symbols->image.size || vp_mappings_check(&memory, file->module);
    if (symbols->image.size)
        memory.source = &tables.source;
    vp_reader reader = {&memory};
    vp_fde fde;
    uint32_t start = 0, end = 0;
    if (loaded && vp_fde_find(&reader, mapping->index, mapping->bias + address, &fde)) {
        start = (uint32_t)(fde.start - mapping->bias);
        end = (uint32_t)(fde.end - mapping->bias);
    }
    bool covered = address < end;
    /* A symbol without a size may be followed by functions that were stripped. */
    bool exports_only = symbols->modules.items[file->number]->exports_only;
    if (named && loaded &&
        (covered ? found->start >= start : !exports_only && found->start >= end)) {
        found->size = 0;
        return;
    }
    found->name[0] = 0;
    uint32_t first = (uint32_t)(mapping->start - mapping->bias);
    found->start = covered                      ? start
                   : end || symbols->image.size ? guess_start(symbols, VP_MAX(end, first), address)
                                                : address;
    found->size = covered ? end - start : 0;
}

/* How many of the known functions start at or before the address. */
static size_t count_known_before(const module_symbols *module, uint32_t address) {
    size_t low = 0, high = module->known.count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (module->known.items[middle].start <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static void remember(module_symbols *module, const vp_found_symbol *found) {
    known_function function = {found->start, found->size, strdup(found->name)};
    size_t place = count_known_before(module, found->start), later = module->known.count - place;
    if (!function.name || !vp_array_push(&module->known, function)) {
        free(function.name);
        return;
    }
    known_function *at = module->known.items + place;
    memmove(at + 1, at, later * sizeof *at);
    *at = function;
}

vp_symbol vp_symbols_find_in(vp_symbols *symbols, const vp_module_file *file, uint32_t address) {
    module_symbols *module = symbols_of(symbols, file->number);
    if (!module)
        return (vp_symbol){NULL, address, false};
    size_t before = count_known_before(module, address);
    const known_function *known = before ? &module->known.items[before - 1] : NULL;
    if (known && address - known->start < known->size)
        return (vp_symbol){known->name[0] ? known->name : NULL, known->start, module->has_lines};

    const vp_image *image = &symbols->image;
    if (symbols->open_module != file->number || !vp_image_is_unchanged(image)) {
        close_image(symbols);
        symbols->image = file->open(file);
        symbols->open_module = file->number;
    }
    if (!module->loaded || module->stamp != image->stamp)
        load(symbols, module, file, image);
    vp_found_symbol *found = &symbols->found;
    bool named =
        find_stub(module, image, address, found) || find_in_table(module, image, address, found);
    if (!named || !found->size)
        find_extent(symbols, file, address, named, found);
    if (!file->source) /* the descriptor is among the program's */
        close_image(symbols);

    if (address - found->start < found->size)
        remember(module, found);
    return (vp_symbol){found->name[0] ? found->name : NULL, found->start, module->has_lines};
}

static vp_image open_own_module(const vp_module_file *file) {
    const vp_fingerprint *print = &file->mapping->fingerprint;
    vp_image image;
    if (!strcmp(file->path, "[vdso]"))
        return vp_vdso_image();
    if (!vp_image_open_if_same(&image, file->path, print) && !file->mapping->name[0])
        vp_image_open_if_same(&image, "/proc/self/exe", print);
    return image;
}

vp_module_file vp_own_module_file(uint32_t module) {
    const vp_loaded_module *loaded = vp_modules_get(module);
    return (vp_module_file){.number = module,
                            .path = loaded->path,
                            .build_id = loaded->build_id,
                            .module = module,
                            .mapping = vp_mappings_get(&vp_own_mappings, module),
                            .open = open_own_module};
}

vp_symbol vp_symbols_find(vp_symbols *symbols, vp_place place) {
    vp_module_file file = vp_own_module_file(place.module);
    return vp_symbols_find_in(symbols, &file, place.address);
}
