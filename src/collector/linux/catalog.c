#include "collector/linux/catalog.h"

#include <errno.h>
#include <stdlib.h>

#include "platform/system.h"
#include "walk/detect.h"

bool vp_catalog_open(vp_catalog *catalog) {
    catalog->symbols = vp_symbols_new();
    catalog->walk = vp_pages_map(sizeof *catalog->walk);
    catalog->copies = vp_pages_map((size_t)VP_CACHED_PAGES * VP_PAGE);
    return catalog->symbols && catalog->walk && catalog->copies;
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
    file->holds_jvm = offset_of(&image, walk, "gHotSpotVMStructs");
    vp_extension_recognise(&file->extension, &image, &walk->memory);
    file->is_examined = is_still_loaded(catalog, mapping, source);
}

void vp_catalog_find_methods(vp_catalog *catalog, vp_known_file *file, const vp_mapping *mapping,
                             vp_memory_source *source, vp_walker *python, uint32_t function) {
    vp_extension *extension = &file->extension;
    vp_loaded_image image;
    if (!extension->name[0] || !python || !is_still_loaded(catalog, mapping, source))
        return;
    if (!extension->has_read_data && read_image(&image, catalog->walk, mapping))
        vp_extension_read_data(extension, &image, source);
    vp_extension_search_heap(extension, mapping, python, &catalog->walk->given, function);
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
