/* Keeps the mappings in step with the loader, and finds their files. */
#include "walk/native/modules.h"

#include <fcntl.h>
#include <link.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/auxv.h>

#include "platform/linux/proc.h"
#include "walk/native/elf/mappings.h"

/* Only glibc has it, from 2.35 on. A failed dlsym() would call the program's malloc. */
extern vp_object_finder find_object __asm__("_dl_find_object")
    __attribute__((weak, visibility("default")));

static _Atomic(vp_loaded_module *) described[VP_MAX_MAPPINGS];
static _Atomic uint64_t loader_changes;

typedef struct {
    uintptr_t address;
    char *path;
} search;

static bool keep_path(const vp_proc_mapping *mapping, void *context) {
    search *wanted = context;
    if (wanted->address < mapping->end && wanted->address >= mapping->start &&
        *mapping->path == '/')
        wanted->path = strdup(mapping->path);
    return mapping->end <= wanted->address;
}

/* The file that the kernel has mapped at `address`, to be freed; or NULL. */
static char *mapped_file(uintptr_t address) {
    search wanted = {address};
    vp_proc_list_mappings(AT_FDCWD, "/proc/thread-self/maps", keep_path, &wanted);
    return wanted.path;
}

static char *find_path(uint32_t module) {
    const vp_mapping *mapping = vp_mappings_get(&vp_own_mappings, module);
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
    const vp_mapping *mapping = vp_mappings_get(&vp_own_mappings, module);
    char *path = find_path(module);
    vp_loaded_module *made = malloc(sizeof *made + sizeof(vp_build_id));
    if (made && path) {
        vp_build_id *build_id = (vp_build_id *)(made + 1);
        *build_id = vp_build_id_of(mapping);
        *made = (vp_loaded_module){path, build_id->text, mapping->bias};
        if (atomic_compare_exchange_strong(&described[module], &known, made))
            return made;
    }
    free(path);
    free(made);
    return known ? known : &out_of_memory;
}

/* A relative name can be resolved only while its module is loaded. */
void vp_modules_resolve_names(void) {
    for (uint32_t module = vp_mappings_count(&vp_own_mappings); module; module--) {
        const vp_mapping *mapping = vp_mappings_get(&vp_own_mappings, module);
        if (vp_mappings_is_live(&vp_own_mappings, module) && !mapping->permanent &&
            mapping->name[0] != '/')
            vp_modules_get(module);
    }
}

typedef struct {
    bool changed, past_loader;
    uint8_t seen[VP_MAX_MAPPINGS / 8];
} module_scan;

static int visit(struct dl_phdr_info *info, size_t size, void *data) {
    (void)size;
    module_scan *found = data;
    bool is_first = !found->changed;
    if (is_first) {
        uint64_t changes = info->dlpi_adds + info->dlpi_subs + 1;
        bool retired = atomic_exchange(&vp_own_mappings.any_retired, false);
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
    uint32_t known_before = vp_mappings_count(&vp_own_mappings);
    module_scan found = {0};
    dl_iterate_phdr(visit, &found);
    if (is_first) {
        vp_mappings_use_finder(find_object);
        vp_own_mappings.entry_point = getauxval(AT_ENTRY);
        vp_own_mappings.process_exit = (uintptr_t)exit;
        vp_own_mappings.thread_exit = (uintptr_t)pthread_exit;
    }
    if (!found.changed)
        return;
    for (uint32_t module = known_before; module; module--)
        if (vp_mappings_is_live(&vp_own_mappings, module) &&
            !(found.seen[module / 8] >> module % 8 & 1))
            vp_mappings_retire(&vp_own_mappings, module);
}
