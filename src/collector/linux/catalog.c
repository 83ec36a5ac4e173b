#include "collector/linux/catalog.h"

#include <errno.h>
#include <stdlib.h>

#include "base/text.h"
#include "collector/linux/hotspot_layout.h"
#include "platform/system.h"
#include "symbols/elf/table.h"
#include "symbols/numba.h"
#include "walk/detect.h"

void vp_back_off_from(vp_back_off *self, uint64_t now_ns) {
    self->interval_ns = VP_MIN(VP_MAX(4 * self->interval_ns, 20 * VP_MILLISECOND), 4 * VP_SECOND);
    self->next_ns = now_ns + self->interval_ns;
}

bool vp_catalog_open(vp_catalog *catalog) {
    catalog->symbols = vp_symbols_new();
    catalog->walk = vp_pages_map(sizeof *catalog->walk);
    catalog->copies = vp_pages_map((size_t)VP_CACHED_PAGES * VP_PAGE);
    return catalog->symbols && catalog->walk && catalog->copies;
}

void vp_catalog_free(vp_catalog *catalog) {
    for (size_t i = 0; i < catalog->by_identity.capacity; i++) {
        vp_known_file *file = (vp_known_file *)(uintptr_t)catalog->by_identity.entries[i].value;
        if (file) {
            vp_py_methods_free(&file->extension.in_data);
            vp_py_methods_free(&file->extension.on_heap);
        }
        free(file);
    }
    vp_map_free(&catalog->by_identity);
    vp_symbols_free(catalog->symbols);
    vp_pages_unmap(catalog->walk, sizeof *catalog->walk);
    vp_pages_unmap(catalog->copies, (size_t)VP_CACHED_PAGES * VP_PAGE);
    *catalog = (vp_catalog){0};
}

vp_known_file *vp_catalog_file(vp_catalog *catalog, const vp_mapping *mapping) {
    uint64_t identity = vp_hash(mapping->fingerprint.hash) ^ mapping->name_hash;
    vp_known_file *file = (vp_known_file *)(uintptr_t)vp_map_get(&catalog->by_identity, identity);
    if (file)
        return file;
    size_t size = strlen(mapping->name) + 1;
    file = calloc(1, sizeof *file + size);
    if (!file || !vp_map_put(&catalog->by_identity, identity, (uintptr_t)file)) {
        free(file);
        return NULL;
    }
    file->number = (uint32_t)catalog->by_identity.count;
    file->build_id = vp_build_id_of(mapping);
    memcpy(file->path, mapping->name, size);
    return file;
}

vp_walk *vp_catalog_begin_walk(vp_catalog *catalog, vp_memory_source *source) {
    vp_walk_begin(catalog->walk, &(vp_walk_setup){.source = source, .copies = catalog->copies},
                  &(vmprof_walk){0}, 0);
    return catalog->walk;
}

static bool read_image(vp_loaded_image *image, vp_walk *walk, const vp_mapping *mapping) {
    return vp_loaded_image_from_elf(image, &walk->memory, mapping->bias, mapping->segments,
                                    mapping->segment_count, mapping->name);
}

static uintptr_t offset_of(const vp_loaded_image *image, vp_walk *walk, const char *symbol) {
    uintptr_t address = vp_loaded_image_symbol(image, &walk->memory, symbol);
    return address ? address - image->bias : 0;
}

/* What was read from a process that has ended meanwhile may have come out incomplete. */
static bool is_still_loaded(vp_catalog *catalog, const vp_mapping *mapping,
                            vp_memory_source *source) {
    const vp_fingerprint *print = &mapping->fingerprint;
    uint64_t hash;
    return vp_fingerprint_hash(&vp_catalog_begin_walk(catalog, source)->memory, print->address,
                               print->size, &hash) &&
           hash == print->hash;
}

void vp_catalog_examine(vp_catalog *catalog, vp_known_file *file, const vp_mapping *mapping,
                        vp_memory_source *source) {
    if (file->is_examined)
        return;
    vp_walk *walk = vp_catalog_begin_walk(catalog, source);
    vp_loaded_image image;
    if (!read_image(&image, walk, mapping))
        return;
    file->holds_interpreter = vp_holds_interpreter(&image, &walk->memory);
    file->label_table = offset_of(&image, walk, "vmprof_label_table_");
    file->thread_exit = offset_of(&image, walk, "pthread_exit");
    file->process_exit = file->thread_exit ? offset_of(&image, walk, "exit") : 0;
    file->jit_descriptor = offset_of(&image, walk, VP_JIT_DESCRIPTOR);
    file->holds_v8 = offset_of(&image, walk, "_ZN2v82V810GetVersionEv");
    file->holds_jvm = offset_of(&image, walk, VP_HOTSPOT_STRUCTS);
    vp_extension_recognise(&file->extension, &image, &walk->memory);
    file->is_examined = is_still_loaded(catalog, mapping, source);
}

static void find_methods(vp_catalog *catalog, vp_known_file *file, const vp_mapping *mapping,
                         vp_memory_source *source, vp_walker *python, uint32_t function) {
    vp_extension *extension = &file->extension;
    vp_loaded_image image;
    if (!extension->name[0] || !python || !is_still_loaded(catalog, mapping, source))
        return;
    if (!extension->has_read_data && read_image(&image, catalog->walk, mapping))
        vp_extension_read_data(extension, &image, source);
    vp_extension_search_heap(extension, mapping, python, &catalog->walk->given, function);
}

void vp_catalog_name_method(vp_catalog *catalog, vp_known_file *file, const vp_module_file *module,
                            vp_walker *python, vp_symbol *symbol) {
    const char *name = symbol->name;
    /* The heap is searched only for the functions whose names are likely to be there. */
    if (!file->extension.has_read_data || !name || strstr(name, "pybind11") ||
        strstr(name, "nanobind") || strstr(name, "pyo3"))
        find_methods(catalog, file, module->mapping, module->source, python, symbol->start);
    symbol->name = vp_extension_name(&file->extension, symbol->start, name);
}

/* A JIT is best found before its first code runs, which would otherwise have no name at first. That
 * is worth the cost where it is small, and in LLVM. */
static void search_for_descriptor(vp_known_file *file, const vp_module_file *module,
                                  vp_jit_search search) {
    enum { DESCRIPTOR_SIZE = 24, SMALL_TABLE = 8192 * sizeof(Elf64_Sym) };
    bool in_full = search == VP_SEARCH_ALL || strcasestr(vp_base_name(module->path), "llvm");
    if (file->is_searched || !file->is_examined || file->jit_descriptor ||
        (!in_full && (file->is_too_large || search == VP_SEARCH_NONE)))
        return;
    vp_image image = module->open(module);
    vp_layout layout;
    bool has_layout = vp_image_layout(&image, &layout);
    file->is_too_large = has_layout && layout.symtab.entries.size > SMALL_TABLE;
    file->is_searched = in_full || !file->is_too_large;
    if (has_layout && file->is_searched)
        file->jit_descriptor =
            vp_symbol_table_variable(&image, &layout.symtab, VP_JIT_DESCRIPTOR, DESCRIPTOR_SIZE);
    vp_image_close(&image);
}

void vp_catalog_give_jit_hints(vp_catalog *catalog, vp_known_file *file,
                               const vp_module_file *module, vp_jit_hints *hints,
                               vp_jit_search search) {
    search_for_descriptor(file, module, search);
    uintptr_t descriptor = module->mapping->bias + file->jit_descriptor;
    for (size_t i = 0; file->jit_descriptor && i < VP_MAX_JIT_DESCRIPTORS; i++) {
        uintptr_t old = 0;
        if (atomic_compare_exchange_strong(&hints->descriptors[i], &old, descriptor) ||
            old == descriptor)
            break;
    }
    if (file->holds_v8)
        atomic_store(&hints->keeps_frame_pointers, true);
    vp_loaded_image image;
    vp_memory_reader *memory = &catalog->walk->memory;
    if (!file->holds_jvm || hints->hotspot.heaps || hints->hotspot.frame_pointer_flag ||
        !read_image(&image, vp_catalog_begin_walk(catalog, module->source), module->mapping))
        return;
    vp_hotspot_tables tables = vp_hotspot_tables_of(&image, memory);
    vp_hotspot_layout_read(&hints->hotspot, &tables, memory);
}

void vp_catalog_locate_generated(vp_catalog *catalog, vp_memory_source *source, vp_walker *python,
                                 vmprof_code_info *info, char file[VMPROF_MAX_TEXT]) {
    vp_numba_name numba;
    uint32_t line = 0;
    if (!python || !vp_numba_parse(info->name, &numba) ||
        !python->methods->find_definition(python, &vp_catalog_begin_walk(catalog, source)->given,
                                          numba.module, numba.name, file, &line))
        return;
    /* numba's debug information has no folder. */
    bool has_lines = !strcmp(vp_base_name(info->file), vp_base_name(file));
    info->line_table_size = has_lines ? info->line_table_size : 0;
    info->line = line || !has_lines ? line : info->line;
    info->file = file;
}

vp_walker *vp_catalog_make_walker(vp_catalog *catalog, vp_known_file *file,
                                  const vp_mapping *mapping, vp_memory_source *source,
                                  vp_error *problem) {
    vp_walk *walk = vp_catalog_begin_walk(catalog, source);
    vp_loaded_image image;
    *problem = (vp_error){EAGAIN};
    if (!read_image(&image, walk, mapping))
        return NULL;
    vp_walker *walker = vp_walker_for(&image, walk, problem);
    vp_error ignored;
    vp_walker *namer = walker && !file->namer ? vp_walker_for(&image, walk, &ignored) : NULL;
    /* At its first call, it reads from the process all that it will need. */
    if (namer && namer->methods->native_name)
        namer->methods->native_name(namer, &walk->given, 0, NULL);
    if (!is_still_loaded(catalog, mapping, source)) {
        *problem = (vp_error){EAGAIN};
        if (namer)
            namer->methods->free(namer);
    } else if (namer) {
        file->namer = namer;
        file->namer_bias = mapping->bias;
    }
    return walker;
}
