#include "collector/linux/remote_modules.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/intern.h"
#include "platform/system.h"

typedef struct {
    vp_cached_rule rules[VP_RULE_SETS][2];
    vp_mapping mappings[VP_MAX_MAPPINGS];
    _Atomic uint8_t states[VP_MAX_MAPPINGS];
    char names[VP_MAX_MAPPINGS * VP_MEAN_MODULE_NAME];
    vp_memory_reader page_cache;
    uint8_t pages[VP_CACHED_PAGES][VP_PAGE];
} table_memory;

static void discover(vp_mapping_table *table, uintptr_t address);

/* Many processes end before any of this is needed. Only the pages in use cost memory. */
static bool has_table(vp_remote_modules *self) {
    if (self->table.capacity)
        return true;
    table_memory *memory = vp_pages_map(sizeof *memory);
    if (!memory)
        return false;
    self->table = (vp_mapping_table){VP_MAX_MAPPINGS,
                                     memory->mappings,
                                     memory->states,
                                     memory->names,
                                     memory->rules,
                                     .discover = discover,
                                     .page_cache = &memory->page_cache};
    memory->page_cache =
        (vp_memory_reader){.copies = memory->pages, .source = &self->remote->memory};
    self->remote->memory.modules = &self->table;
    return true;
}

void vp_remote_modules_free(vp_remote_modules *self) {
    vp_walker *walker;
    for (unsigned i = 0; (walker = vp_walker_at(&self->walkers, i)); i++)
        walker->methods->free(walker);
    vp_pages_unmap(self->table.rules, sizeof(table_memory));
    vp_array_free(&self->modules);
    vp_map_free(&self->announced);
}

static uint32_t add(vp_remote_modules *self, vp_mapping mapping, const char *path) {
    mapping.name_hash = vp_hash_bytes(path, strlen(path));
    /* The program itself is never unloaded, so no walk need check that it is still there. */
    mapping.permanent =
        mapping.start <= self->table.entry_point && self->table.entry_point < mapping.end;
    /* It may lie where another module did. */
    memset(self->table.page_cache->pages, 0, sizeof self->table.page_cache->pages);
    uint32_t number = vp_mappings_insert(&self->table, &mapping, path);
    while (self->modules.count <= number)
        if (!vp_array_push(&self->modules, (vp_remote_module){0}))
            return 0;
    if (number)
        self->modules.items[number].file =
            vp_catalog_file(self->catalog, vp_mappings_get(&self->table, number));
    return number;
}

static vp_known_file *file_of(const vp_remote_modules *self, uint32_t number) {
    return number < self->modules.count ? self->modules.items[number].file : NULL;
}

/* A module's first page holds its headers, and its code comes in that mapping or a later one. */
typedef struct {
    vp_remote_modules *modules;
    vp_memory_reader *memory;
    uintptr_t start;
    uint64_t inode;
    /* The module whose code has been seen, and the last byte that it has from its file; or 0. */
    vp_mapping module;
    uintptr_t last_address;
    uint64_t last_offset;
} listing;

static bool read_entry(listing *list, vp_loader_entry *entry) {
    Elf64_Ehdr header;
    Elf64_Phdr segment;
    if (!vp_memory_read(list->memory, list->start, &header, sizeof header) ||
        memcmp(header.e_ident, ELFMAG, SELFMAG) != 0 || header.e_ident[EI_CLASS] != ELFCLASS64)
        return false;
    *entry = (vp_loader_entry){.segments = list->start + header.e_phoff,
                               .segment_count = header.e_phnum};
    for (size_t i = 0; i < header.e_phnum; i++) {
        if (!vp_memory_read(list->memory, entry->segments + i * sizeof segment, &segment,
                            sizeof segment))
            return false;
        if (segment.p_type != PT_LOAD || !segment.p_filesz)
            continue;
        if (!list->last_address)
            entry->bias = list->start - (segment.p_vaddr - segment.p_offset);
        list->last_address = entry->bias + segment.p_vaddr + segment.p_filesz - 1;
        list->last_offset = segment.p_offset + segment.p_filesz - 1;
    }
    return list->last_address;
}

static void note_code(listing *list, const vp_proc_mapping *code) {
    vp_loader_entry entry;
    list->last_address = 0;
    if (!read_entry(list, &entry) || !vp_mapping_describe(list->memory, &entry, &list->module) ||
        list->module.start >= code->end || code->start >= list->module.end)
        list->last_address = 0;
    list->start = 0;
}

static bool note_mapping(const vp_proc_mapping *found, void *context) {
    listing *list = context;
    if (*found->path != '/' && strcmp(found->path, "[vdso]") != 0)
        return true;
    if (found->executable)
        vp_perf_files_note_mapping(list->modules->perf_files, found->path);
    /* A small library's segments can all begin in its first page. */
    if (!found->offset && !(list->start && found->inode == list->inode)) {
        list->start = found->start;
        list->inode = found->inode;
    }
    if (found->inode != list->inode)
        return true;
    if (found->executable && list->start)
        note_code(list, found);
    /* Until the loader has put its last segment in place, other bytes of the file lie there. */
    if (found->start <= list->last_address && list->last_address < found->end &&
        found->offset + (list->last_address - found->start) == list->last_offset) {
        add(list->modules, list->module, found->path);
        list->last_address = 0;
    }
    return true;
}

static void read_entry_point(vp_remote_modules *self) {
    Elf64_auxv_t vector[64];
    size_t count =
        vp_remote_read(self->remote, 0, "auxv", (char *)vector, sizeof vector) / sizeof *vector;
    for (size_t i = 0; i < count; i++)
        if (vector[i].a_type == AT_ENTRY)
            self->table.entry_point = vector[i].a_un.a_val;
}

static void list_modules(vp_remote_modules *self) {
    uint64_t start_ns = vp_monotonic_ns();
    /* In the middle of an exec, it has none yet. */
    if (!self->table.entry_point)
        read_entry_point(self);
    listing list = {self, &vp_catalog_begin_walk(self->catalog, &self->remote->memory)->memory};
    vp_remote_list_mappings(self->remote, note_mapping, &list);
    self->listed_ns = vp_monotonic_ns();
    self->listing_cost_ns = self->listed_ns - start_ns;
}

/* Generated code is in no module, and would have us list them again at every sample. */
static void discover(vp_mapping_table *table, uintptr_t address) {
    enum { BUDGET = 100 };
    vp_remote_modules *self = (vp_remote_modules *)table;
    (void)address;
    if (vp_monotonic_ns() - self->listed_ns >=
        BUDGET * VP_MIN(self->listing_cost_ns, 5 * VP_MILLISECOND))
        list_modules(self);
}

static void give_jit_hints(vp_remote_modules *self, uint32_t number, vp_jit_search search);

static void settle(vp_remote_modules *self, uint32_t number) {
    vp_remote_module *module = &self->modules.items[number];
    vp_known_file *file = module->file;
    const vp_mapping *mapping = vp_mappings_get(&self->table, number);
    vp_catalog_examine(self->catalog, file, mapping, &self->remote->memory);
    if (file->label_table)
        self->label_table = mapping->bias + file->label_table;
    if (file->process_exit) {
        self->table.process_exit = mapping->bias + file->process_exit;
        self->table.thread_exit = mapping->bias + file->thread_exit;
    }
    give_jit_hints(self, number, mapping->permanent ? VP_SEARCH_SMALL : VP_SEARCH_NONE);
    module->is_settled = true;
    if (!file->holds_interpreter)
        return;
    vp_error problem;
    vp_walker *walker =
        vp_catalog_make_walker(self->catalog, file, mapping, &self->remote->memory, &problem);
    if (!walker) {
        module->is_settled = problem.system_code != EAGAIN;
        self->problem = self->problem.message[0] ? self->problem : problem;
        return;
    }
    walker->read_source = self->read_source;
    /* A process has one walker of a kind, for the first module that holds such an interpreter. */
    if (vp_walker_named(&self->walkers, walker->name) || !vp_walkers_add(&self->walkers, walker))
        walker->methods->free(walker);
}

static void settle_all(vp_remote_modules *self) {
    for (uint32_t number = 1; number < self->modules.count; number++)
        if (!self->modules.items[number].is_settled && file_of(self, number) &&
            vp_mappings_is_live(&self->table, number))
            settle(self, number);
}

/* A walk with native frames comes upon any new module by itself. Without them, we have to look. */
void vp_remote_modules_refresh(vp_remote_modules *self) {
    if (!has_table(self))
        return;
    if (!self->listed_ns ||
        (!vp_walker_at(&self->walkers, 0) && vp_monotonic_ns() >= self->listings.next_ns)) {
        list_modules(self);
        vp_back_off_from(&self->listings, self->listed_ns);
    }
    settle_all(self);
}

void vp_remote_modules_find_jits(vp_remote_modules *self) {
    if (vp_monotonic_ns() < self->jit_searches.next_ns || !has_table(self))
        return;
    list_modules(self);
    settle_all(self);
    for (uint32_t number = 1; number < self->modules.count; number++)
        if (file_of(self, number) && vp_mappings_is_live(&self->table, number))
            give_jit_hints(self, number, VP_SEARCH_ALL);
    vp_back_off_from(&self->jit_searches, vp_monotonic_ns());
}

/* The loader's name for a file may be a link, or relative to a folder that the process has left. A
 * module goes by the kernel's name for it, so that it is the same however it was found. */
static uint32_t add_announced(vp_remote_modules *self, const vp_mapping *mapping,
                              const char *name) {
    char real[PATH_MAX];
    if (*name == '/')
        return add(self, *mapping, realpath(name, real) ? real : name);
    for (int looks = 0; looks < 2; looks++) {
        for (uint32_t number = vp_mappings_count(&self->table); number; number--) {
            const vp_mapping *known = vp_mappings_get(&self->table, number);
            if (known->bias == mapping->bias &&
                known->fingerprint.hash == mapping->fingerprint.hash)
                return number;
        }
        if (!looks)
            list_modules(self);
    }
    if (vp_starts_with(name, "linux-vdso."))
        return add(self, *mapping, "[vdso]");
    return add(self, *mapping, !*name ? self->executable : realpath(name, real) ? real : name);
}

bool vp_remote_modules_receive(vp_remote_modules *self, const vp_module_message *message,
                               size_t size) {
    if (size <= sizeof *message || !message->number || message->number >= VP_MAX_MAPPINGS ||
        strlen(message->name) >= VP_MAX_NAME || message->mapping.build_id_size > VP_MAX_BUILD_ID ||
        message->mapping.fingerprint.size > VP_LONGEST_FINGERPRINT)
        return false;
    uint32_t number = has_table(self) ? add_announced(self, &message->mapping, message->name) : 0;
    if (number)
        vp_map_put(&self->announced, message->number, number);
    return true;
}

vp_walker *vp_remote_modules_namer(vp_remote_modules *self, const char *name) {
    vp_walker *walker = vp_walker_named(&self->walkers, name);
    if (!walker && has_table(self)) {
        discover(&self->table, 0);
        settle_all(self);
        walker = vp_walker_named(&self->walkers, name);
    }
    for (uint32_t number = 1; !walker && number < self->modules.count; number++) {
        const vp_known_file *file = file_of(self, number);
        if (file && file->namer && !strcmp(file->namer->name, name))
            walker = file->namer;
    }
    return walker;
}

bool vp_remote_modules_describe(vp_remote_modules *self, uint32_t number,
                                vp_native_module *module) {
    const vp_known_file *file = file_of(self, number);
    if (!file)
        return false;
    if (!self->modules.items[number].is_settled)
        settle(self, number);
    vp_walker *vm = file->namer && file->namer->methods->native_name ? file->namer : NULL;
    *module =
        (vp_native_module){file->number, file->path, file->build_id.text, vm, file->namer_bias};
    return true;
}

typedef struct {
    vp_module_file base;
    vp_remote *remote;
} remote_file;

typedef struct {
    uintptr_t address;
    char name[64];
} mapped_file;

static bool name_mapped_file(const vp_proc_mapping *mapping, void *context) {
    mapped_file *wanted = context;
    if (mapping->start <= wanted->address && wanted->address < mapping->end)
        snprintf(wanted->name, sizeof wanted->name, "map_files/%" PRIxPTR "-%" PRIxPTR,
                 mapping->start, mapping->end);
    return mapping->end <= wanted->address;
}

static bool open_link(const remote_file *file, const char *name, vp_image *image) {
    char path[128];
    snprintf(path, sizeof path, "/proc/self/fd/%d/%s", file->remote->folder, name);
    return vp_image_open_if_same(image, path, &file->base.mapping->fingerprint);
}

/* The process may have another root than ours, or the file may have been deleted. Only root can
 * reach a deleted library. */
static vp_image open_file(const vp_module_file *base) {
    const remote_file *file = (const remote_file *)base;
    const vp_fingerprint *print = &base->mapping->fingerprint;
    vp_image image;
    if (!strcmp(base->path, "[vdso]"))
        return vp_vdso_image();
    const char *located = vp_remote_locate(file->remote, base->path);
    if ((located && vp_image_open_if_same(&image, located, print)) ||
        vp_image_open_if_same(&image, base->path, print) || open_link(file, "exe", &image))
        return image;
    mapped_file mapped = {base->mapping->start};
    vp_remote_list_mappings(file->remote, name_mapped_file, &mapped);
    open_link(file, mapped.name, &image);
    return image;
}

static remote_file remote_file_of(vp_remote_modules *self, uint32_t number) {
    const vp_known_file *known = file_of(self, number);
    return (remote_file){{known->number, known->path, known->build_id.text, &self->remote->memory,
                          number, vp_mappings_get(&self->table, number), open_file},
                         self->remote};
}

static void give_jit_hints(vp_remote_modules *self, uint32_t number, vp_jit_search search) {
    remote_file file = remote_file_of(self, number);
    vp_catalog_give_jit_hints(self->catalog, file_of(self, number), &file.base, self->jit_hints,
                              search);
}

vp_symbol vp_remote_modules_symbol(vp_remote_modules *self, vp_place place) {
    remote_file file = remote_file_of(self, place.module);
    vp_symbol symbol = vp_symbols_find_in(self->catalog->symbols, &file.base, place.address);
    give_jit_hints(self, place.module, VP_SEARCH_SMALL);
    vp_catalog_name_method(self->catalog, file_of(self, place.module), &file.base,
                           vp_walker_named(&self->walkers, VP_KIND_PYTHON), &symbol);
    return symbol;
}
