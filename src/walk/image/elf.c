/* An ELF module's dynamic symbols, found as the loader finds them. */
#include "walk/image.h"

#include <elf.h>
#include <link.h>
#include <sys/auxv.h>

#include "base/compiler.h"
#include "conventions.h"
#include "platform/posix/program.h"

/* The module may be another process's, and hostile. Real ones stay far below these limits. */
enum {
    MAX_HEADERS = 256,
    MAX_DYNAMIC_ENTRIES = 4096,
    MAX_HASH_CHAIN = 4096,
    MAX_RELOCATIONS = 1 << 20,
    MAX_NAME = 64,
};

#define READ(memory, address, into) vp_memory_read(memory, address, into, sizeof *(into))

/* glibc adds the bias to the dynamic section's addresses in place, and musl does not. */
static uintptr_t relocated(const vp_loaded_image *image, uintptr_t address) {
    return address >= image->low && address < image->high ? address : address + image->bias;
}

static void read_dynamic_section(vp_loaded_image *image, vp_memory_reader *memory, uintptr_t at) {
    size_t relocations_size = 0, relative_count = 0;
    Elf64_Dyn entry;
    for (int i = 0; i < MAX_DYNAMIC_ENTRIES && READ(memory, at, &entry) && entry.d_tag != DT_NULL;
         i++, at += sizeof entry) {
        uintptr_t address = relocated(image, entry.d_un.d_ptr);
        if (entry.d_tag == DT_SYMTAB)
            image->symbols = address;
        else if (entry.d_tag == DT_STRTAB)
            image->names = address;
        else if (entry.d_tag == DT_GNU_HASH)
            image->gnu_hash = address;
        else if (entry.d_tag == DT_HASH)
            image->sysv_hash = address;
        else if (entry.d_tag == DT_RELA)
            image->relocations = address;
        else if (entry.d_tag == DT_RELASZ)
            relocations_size = entry.d_un.d_val;
        else if (entry.d_tag == DT_VERNEED)
            image->needs_versions = true;
        else if (entry.d_tag == DT_RELACOUNT)
            relative_count = entry.d_un.d_val;
    }
    image->relocations_end = image->relocations + relocations_size;
    image->relocations += relative_count * sizeof(Elf64_Rela);
}

bool vp_loaded_image_from_elf(vp_loaded_image *image, vp_memory_reader *memory, uintptr_t bias,
                              uintptr_t program_headers, size_t count, const char *path) {
    *image = (vp_loaded_image){.path = path ? path : "", .bias = bias};
    uintptr_t dynamic = 0;
    for (size_t i = 0; i < VP_MIN(count, (size_t)MAX_HEADERS); i++) {
        Elf64_Phdr header;
        if (!READ(memory, program_headers + i * sizeof header, &header))
            return false;
        uintptr_t low = bias + header.p_vaddr;
        if (header.p_type == PT_DYNAMIC)
            dynamic = low;
        else if (header.p_type == PT_LOAD && header.p_flags & PF_R)
            vp_loaded_image_add_segment(
                image, (vp_segment){low, low + header.p_memsz, low + header.p_filesz,
                                    header.p_flags & PF_W, header.p_flags & PF_X});
    }
    if (dynamic)
        read_dynamic_section(image, memory, dynamic);
    return image->symbols && image->names && (image->gnu_hash || image->sysv_hash);
}

/* One search for a name. `index` and `symbol` are those of the latest candidate. */
typedef struct {
    const vp_loaded_image *image;
    vp_memory_reader *memory;
    const char *name;
    uint32_t index;
    Elf64_Sym symbol;
} search;

static bool is_definition(search *wanted) {
    const vp_loaded_image *image = wanted->image;
    if (!READ(wanted->memory, image->symbols + wanted->index * sizeof(Elf64_Sym),
              &wanted->symbol) ||
        wanted->symbol.st_shndx == SHN_UNDEF)
        return false;
    char name[MAX_NAME];
    size_t size = strlen(wanted->name) + 1;
    return size <= sizeof name &&
           vp_memory_read(wanted->memory, image->names + wanted->symbol.st_name, name, size) &&
           !memcmp(name, wanted->name, size);
}

static bool read_item(search *wanted, uintptr_t array, uint32_t index, uint32_t *item) {
    return READ(wanted->memory, array + index * sizeof *item, item);
}

/* A bucket names the first of a run of symbols. Each has its hash, whose low bit ends the run. */
static bool search_gnu_table(search *wanted) {
    struct {
        uint32_t bucket_count, first_symbol, filter_words, filter_shift;
    } table;
    uint32_t hash = 5381, found = 0;
    for (const char *next = wanted->name; *next; next++)
        hash = hash * 33 + (uint8_t)*next;
    if (!READ(wanted->memory, wanted->image->gnu_hash, &table) || !table.bucket_count)
        return false;
    uintptr_t buckets =
        wanted->image->gnu_hash + sizeof table + table.filter_words * sizeof(uint64_t);
    uintptr_t hashes = buckets + table.bucket_count * sizeof(uint32_t);
    if (!read_item(wanted, buckets, hash % table.bucket_count, &wanted->index) || !wanted->index ||
        wanted->index < table.first_symbol)
        return false;
    for (int i = 0; i < MAX_HASH_CHAIN && !(found & 1); i++, wanted->index++) {
        if (!read_item(wanted, hashes, wanted->index - table.first_symbol, &found))
            return false;
        if ((found | 1) == (hash | 1) && is_definition(wanted))
            return true;
    }
    return false;
}

/* A bucket names the first of a linked list of symbols. */
static bool search_sysv_table(search *wanted) {
    struct {
        uint32_t bucket_count, symbol_count;
    } table;
    uint32_t hash = 0;
    for (const char *next = wanted->name; *next; next++) {
        hash = (hash << 4) + (uint8_t)*next;
        hash = (hash ^ (hash >> 24 & 0xf0)) & 0x0fffffff;
    }
    if (!READ(wanted->memory, wanted->image->sysv_hash, &table) || !table.bucket_count)
        return false;
    uintptr_t buckets = wanted->image->sysv_hash + sizeof table;
    uintptr_t links = buckets + table.bucket_count * sizeof(uint32_t);
    bool readable = read_item(wanted, buckets, hash % table.bucket_count, &wanted->index);
    for (int i = 0; i < MAX_HASH_CHAIN && readable && wanted->index; i++) {
        if (is_definition(wanted))
            return true;
        readable = read_item(wanted, links, wanted->index, &wanted->index);
    }
    return false;
}

static bool find(search *wanted) {
    return wanted->image->gnu_hash ? search_gnu_table(wanted)
                                   : wanted->image->sysv_hash && search_sysv_table(wanted);
}

uintptr_t vp_loaded_image_symbol(const vp_loaded_image *image, vp_memory_reader *memory,
                                 const char *name) {
    search wanted = {image, memory, name};
    return find(&wanted) ? image->bias + wanted.symbol.st_value : 0;
}

size_t vp_loaded_image_symbol_size(const vp_loaded_image *image, vp_memory_reader *memory,
                                   const char *name) {
    search wanted = {image, memory, name};
    return find(&wanted) ? wanted.symbol.st_size : 0;
}

/* The loader has written the answer into the module's global offset table. */
void vp_loaded_image_variables(const vp_loaded_image *image, vp_memory_reader *memory,
                               const char *const *names, uintptr_t *addresses, size_t count) {
    enum { GLOB_DAT_X86_64 = 6, GLOB_DAT_AARCH64 = 1025 };
    uint32_t indices[VP_MAX_VARIABLES];
    count = VP_MIN(count, VP_COUNT(indices));
    for (size_t i = 0; i < count; i++) {
        search wanted = {image, memory, names[i]};
        addresses[i] = find(&wanted) ? image->bias + wanted.symbol.st_value : 0;
        indices[i] = wanted.index;
    }
    Elf64_Rela entry;
    uintptr_t at = image->relocations;
    for (int n = 0; n < MAX_RELOCATIONS && at < image->relocations_end && READ(memory, at, &entry);
         n++, at += sizeof entry) {
        uint64_t type = ELF64_R_TYPE(entry.r_info);
        for (size_t i = 0; (type == GLOB_DAT_X86_64 || type == GLOB_DAT_AARCH64) && i < count; i++)
            if (addresses[i] && indices[i] == ELF64_R_SYM(entry.r_info))
                READ(memory, image->bias + entry.r_offset, &addresses[i]);
    }
}

typedef struct {
    bool (*wanted)(const vp_loaded_image *, vp_memory_reader *);
    vp_own_image *found;
    vp_memory_reader memory;
    uint32_t index, seen, unloads;
    bool has_found;
} listing;

/* The loader only appends to its list, so while nothing is unloaded a count says what is new. */
static int visit_module(struct dl_phdr_info *module, size_t size, void *context) {
    (void)size;
    listing *list = context;
    vp_own_image *found = list->found;
    if (list->unloads != (uint32_t)module->dlpi_subs) {
        list->unloads = (uint32_t)module->dlpi_subs;
        list->seen = 0;
    }
    /* The modules that came with the program are those that precede the loader. */
    if (list->has_found) {
        found->is_resident = module->dlpi_addr && module->dlpi_addr == getauxval(AT_BASE);
        return found->is_resident;
    }
    if (list->index++ < list->seen)
        return 0;
    list->seen = list->index;
    if (!vp_loaded_image_from_elf(&found->image, &list->memory, module->dlpi_addr,
                                  (uintptr_t)module->dlpi_phdr, module->dlpi_phnum,
                                  module->dlpi_name) ||
        !list->wanted(&found->image, &list->memory))
        return 0;
    list->has_found = true;
    found->is_resident = list->index == 1;
    found->variables = module->dlpi_tls_data;
    found->variables_size = 0;
    for (int i = 0; i < module->dlpi_phnum; i++)
        if (module->dlpi_phdr[i].p_type == PT_TLS)
            found->variables_size = module->dlpi_phdr[i].p_memsz;
    /* glibc gives the program itself no name. */
    if (list->index == 1 && !*found->image.path && vp_started_path())
        found->image.path = vp_started_path();
    return found->is_resident;
}

bool vp_next_own_image(vp_image_cursor *cursor,
                       bool (*wanted)(const vp_loaded_image *, vp_memory_reader *),
                       vp_own_image *found) {
    uint64_t progress = atomic_load(&cursor->progress);
    listing list = {wanted, found, VP_TRUSTING_READER, .seen = (uint32_t)progress,
                    .unloads = (uint32_t)(progress >> 32)};
    dl_iterate_phdr(visit_module, &list);
    atomic_store(&cursor->progress, (uint64_t)list.unloads << 32 | list.seen);
    return list.has_found;
}
