/* Keeps the mappings in step with the loader, and finds their files. */
#include "walk/native/modules.h"

#include <dlfcn.h>
#include <link.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/auxv.h>

#include "walk/native/elf/mappings.h"

void (*vp_process_exit)(int) = exit, (*vp_thread_exit)(void *) = pthread_exit;

static _Atomic(vp_loaded_module *) described[VP_MAX_MAPPINGS];
static _Atomic uint64_t loader_changes;

/* The file that the kernel has mapped at `address`, to be freed; or NULL. */
static char *mapped_file(uintptr_t address) {
    FILE *maps = fopen("/proc/self/maps", "re");
    if (!maps)
        return NULL;
    char *line = NULL, *path = NULL;
    for (size_t capacity = 0; getline(&line, &capacity, maps) > 0;) {
        char *rest;
        if (address < strtoull(line, &rest, 16) || address >= strtoull(rest + 1, NULL, 16))
            continue;
        const char *start = strchr(line, '/'), *deleted = strstr(line, " (deleted)\n");
        if (start)
            path = strndup(start, deleted > start ? (size_t)(deleted - start) : strlen(start) - 1);
        break;
    }
    free(line);
    fclose(maps);
    return path;
}

static char *find_path(uint32_t module) {
    const vp_mapping *mapping = vp_mappings_get(module);
    uintptr_t vdso = getauxval(AT_SYSINFO_EHDR);
    if (vdso && mapping->start - vdso < VP_PAGE)
        return strdup("[vdso]");
    if (mapping->name[0] == '/')
        return strdup(mapping->name);
    /* The program may have changed its directory since the loader took this name. */
    vp_memory_reader memory = {0};
    char *path = vp_mappings_check(&memory, module) ? mapped_file(mapping->start) : NULL;
    const char *name = mapping->name[0] ? mapping->name : (const char *)getauxval(AT_EXECFN);
    if (!path)
        path = realpath(name, NULL);
    return path ? path : strdup(name);
}

const vp_loaded_module *vp_modules_get(uint32_t module) {
    static const vp_loaded_module out_of_memory = {"[unknown]", ""};
    vp_loaded_module *known = described[module];
    if (known)
        return known;
    const vp_mapping *mapping = vp_mappings_get(module);
    char *path = find_path(module);
    vp_loaded_module *made = calloc(1, sizeof *made + 2 * VP_MAX_BUILD_ID + 1);
    if (made && path) {
        char *build_id = (char *)(made + 1);
        for (size_t i = 0; i < mapping->build_id_size; i++)
            snprintf(build_id + 2 * i, 3, "%02x", mapping->build_id[i]);
        *made = (vp_loaded_module){path, build_id, mapping->bias};
        if (atomic_compare_exchange_strong(&described[module], &known, made))
            return made;
    }
    free(path);
    free(made);
    return known ? known : &out_of_memory;
}

/* A relative name can be resolved only while its module is loaded. */
static void resolve_relative_names(void) {
    for (uint32_t module = vp_mappings_count(); module; module--) {
        const vp_mapping *mapping = vp_mappings_get(module);
        if (vp_mappings_is_live(module) && !mapping->permanent && mapping->name[0] != '/')
            vp_modules_get(module);
    }
}

typedef struct {
    bool changed, past_loader;
    uint8_t seen[VP_MAX_MAPPINGS / 8];
} survey;

static int visit(struct dl_phdr_info *info, size_t size, void *data) {
    (void)size;
    survey *found = data;
    bool is_first = !found->changed;
    if (is_first) {
        uint64_t changes = info->dlpi_adds + info->dlpi_subs + 1;
        bool retired = vp_mappings_take_retired();
        if (atomic_exchange(&loader_changes, changes) == changes && !retired)
            return 1;
        found->changed = true;
    }
    vp_memory_reader memory = {0}; /* even a loaded module's pages go when its file is truncated */
    /* dlopen appends to the list, so whatever precedes the loader came with the program. */
    vp_loader_entry entry = {(uintptr_t)info->dlpi_name, (uintptr_t)info->dlpi_phdr,
                             info->dlpi_addr, info->dlpi_phnum, !found->past_loader};
    uint32_t module = vp_mappings_add(&memory, &entry);
    found->seen[module / 8] |= 1 << module % 8;
    uintptr_t loader = getauxval(AT_BASE);
    found->past_loader |= !loader || info->dlpi_addr == loader;
    return 0;
}

void vp_modules_refresh(void) {
    bool is_first = !loader_changes;
    uint32_t known_before = vp_mappings_count();
    survey found = {0};
    dl_iterate_phdr(visit, &found);
    if (is_first) {
        void *finder = dlsym(RTLD_DEFAULT, "_dl_find_object");
        if (!finder)
            dlerror(); /* the program must not find our failure there */
        vp_mappings_use_finder((vp_object_finder *)finder);
    }
    if (!found.changed)
        return;
    for (uint32_t module = known_before; module; module--)
        if (vp_mappings_is_live(module) && !(found.seen[module / 8] >> module % 8 & 1))
            vp_mappings_retire(module);
    resolve_relative_names();
}

void vp_modules_before_unload(void) {
    resolve_relative_names();
}

/* Retires what went at once, before its addresses are put to other uses. */
void vp_modules_after_unload(void) {
    void *copies = malloc((size_t)VP_CACHED_PAGES * VP_PAGE);
    vp_memory_reader memory = vp_copying_reader(copies);
    /* In place, it could fault on one that another thread is unloading. Walks check anyway. */
    for (uint32_t module = memory.copies ? vp_mappings_count() : 0; module; module--)
        vp_mappings_check(&memory, module);
    free(copies);
}
