/* Runs in the signal handler. */
#include "walk/native/elf/gdb_jit.h"

#include <elf.h>

#include "base/compiler.h"
#include "base/map.h"
#include "walk/image.h"
#include "walk/native/elf/debug_line.h"

/* These two are as in the chapter "JIT Compilation Interface" of GDB's manual. */
typedef struct {
    uint32_t version, action;
    uintptr_t relevant, first;
} descriptor;

typedef struct {
    uintptr_t next, previous, object;
    uint64_t size;
} list_entry;

/* One search makes no more reads than this, which serve for some ten thousand objects. */
enum { MOST_READS = 1 << 15 };

typedef struct {
    vp_gdb_cache *cache;
    vp_memory_reader *memory;
    unsigned reads;
} search;

/* Another thread may unmap an object at any moment, so it is read in place only where the system
 * does not let us copy. */
static bool fetch(search *self, uintptr_t address, void *into, size_t size) {
    return ++self->reads < MOST_READS &&
           ((!self->memory->copies && vp_memory_copy(into, address, size)) ||
            ((self->memory->copies || !vp_memory_copy(into, (uintptr_t)self, 1)) &&
             vp_memory_read(self->memory, address, into, size)));
}

static uint64_t mix(uint64_t hash, uint64_t word) {
    return vp_hash(hash + word) + 1;
}

static bool fetch_name(search *self, const list_entry *entry, uintptr_t name) {
    char *text = self->cache->name;
    uint64_t offset = name - entry->object;
    size_t size =
        offset < entry->size ? VP_MIN(entry->size - offset, sizeof self->cache->name - 1) : 0;
    text[size] = 0;
    return size && fetch(self, name, text, size) && text[0];
}

/* Gives 0 unless the object is still in its list. A JIT may put another one in the same memory. */
static uint64_t fingerprint_of(search *self, const vp_gdb_function *function) {
    list_entry entry;
    uintptr_t link;
    Elf64_Shdr section;
    Elf64_Sym symbol;
    if (!fetch(self, function->entry, &entry, sizeof entry) ||
        !fetch(self,
               entry.previous ? entry.previous : function->descriptor + offsetof(descriptor, first),
               &link, sizeof link) ||
        link != function->entry || !fetch(self, function->section, &section, sizeof section) ||
        !fetch(self, function->symbol, &symbol, sizeof symbol) ||
        !fetch_name(self, &entry, function->name))
        return 0;
    uint64_t hash = mix(mix(mix(entry.object, entry.size), section.sh_addr), symbol.st_value);
    return mix(mix(hash, symbol.st_size), symbol.st_name) | 1;
}

typedef struct {
    list_entry entry;
    Elf64_Ehdr header;
} object_file;

static uintptr_t section_at(const object_file *file, size_t number) {
    return file->entry.object + file->header.e_shoff + number * sizeof(Elf64_Shdr);
}

static bool fetch_section(search *self, const object_file *file, size_t number, Elf64_Shdr *into) {
    return number < file->header.e_shnum &&
           fetch(self, section_at(file, number), into, sizeof *into);
}

/* Gives the number of the section of code that holds the address, or 0. */
static size_t find_code(search *self, const object_file *file, uintptr_t address) {
    enum { BATCH = VP_GDB_SCRATCH_SIZE / sizeof(Elf64_Shdr) };
    Elf64_Shdr *batch = (Elf64_Shdr *)self->cache->scratch;
    for (size_t first = 0; first < file->header.e_shnum; first += BATCH) {
        size_t count = VP_MIN((size_t)BATCH, file->header.e_shnum - first);
        if (!fetch(self, section_at(file, first), batch, count * sizeof *batch))
            return 0;
        for (size_t i = 0; i < count; i++)
            if (batch[i].sh_flags & SHF_EXECINSTR && address - batch[i].sh_addr < batch[i].sh_size)
                return first + i;
    }
    return 0;
}

static bool find_symbol(search *self, const object_file *file, const Elf64_Shdr *table, size_t code,
                        uintptr_t address, vp_gdb_function *found) {
    enum { BATCH = VP_GDB_SCRATCH_SIZE / sizeof(Elf64_Sym) };
    Elf64_Sym *batch = (Elf64_Sym *)self->cache->scratch;
    Elf64_Shdr section, names;
    if (!fetch_section(self, file, code, &section) ||
        !fetch_section(self, file, table->sh_link, &names))
        return false;
    /* In a relocatable file, a symbol's value counts from the start of its section. */
    uintptr_t base = file->header.e_type == ET_REL ? section.sh_addr : 0;
    size_t total = VP_MIN(table->sh_size, file->entry.size) / sizeof *batch;
    for (size_t first = 0; first < total; first += BATCH) {
        size_t count = VP_MIN((size_t)BATCH, total - first);
        uintptr_t place = file->entry.object + table->sh_offset + first * sizeof *batch;
        if (!fetch(self, place, batch, count * sizeof *batch))
            return false;
        for (size_t i = 0; i < count; i++) {
            uintptr_t start = base + batch[i].st_value;
            if (ELF64_ST_TYPE(batch[i].st_info) != STT_FUNC || batch[i].st_shndx != code ||
                address - start >= batch[i].st_size)
                continue;
            found->start = start;
            found->end = start + batch[i].st_size;
            found->section = section_at(file, code);
            found->symbol = place + i * sizeof *batch;
            found->name = file->entry.object + names.sh_offset + batch[i].st_name;
            return true;
        }
    }
    return false;
}

/* LLVM relocates only the copy that it has loaded. Other JITs have none but the one in the file. */
static uintptr_t find_fde(search *self, const object_file *file, const Elf64_Shdr *tables,
                          uintptr_t address) {
    vp_reader reader = {self->memory};
    uintptr_t start = tables->sh_addr ? tables->sh_addr : file->entry.object + tables->sh_offset;
    return vp_fde_search(&reader, (vp_span){start, start + tables->sh_size}, address);
}

static bool is_named(search *self, const object_file *file, const Elf64_Shdr *section,
                     const char *wanted) {
    char name[sizeof ".debug_line_str"];
    size_t size = strlen(wanted) + 1;
    Elf64_Shdr names;
    return fetch_section(self, file, file->header.e_shstrndx, &names) &&
           fetch(self, file->entry.object + names.sh_offset + section->sh_name, name, size) &&
           !memcmp(name, wanted, size);
}

static bool fetch_header(search *self, object_file *file) {
    return fetch(self, file->entry.object, &file->header, sizeof file->header) &&
           !memcmp(file->header.e_ident, ELFMAG, SELFMAG) &&
           file->header.e_ident[EI_CLASS] == ELFCLASS64;
}

static bool search_object(search *self, list_entry entry, uintptr_t address,
                          vp_gdb_function *found) {
    object_file file = {entry};
    if (!fetch_header(self, &file))
        return false;
    size_t code = find_code(self, &file, address);
    bool named = false;
    Elf64_Shdr section;
    found->fde = 0;
    for (size_t number = 1; code && fetch_section(self, &file, number, &section); number++) {
        if (section.sh_type == SHT_SYMTAB)
            named = find_symbol(self, &file, &section, code, address, found);
        else if (!(section.sh_flags & SHF_EXECINSTR) &&
                 is_named(self, &file, &section, ".eh_frame"))
            found->fde = find_fde(self, &file, &section, address);
    }
    return named;
}

static const vp_gdb_function *search_list(search *self, uintptr_t list, uintptr_t address) {
    vp_gdb_cache *cache = self->cache;
    descriptor head;
    if (!fetch(self, list, &head, sizeof head) || head.version != 1 || !head.first)
        return NULL;
    /* Other generated code would have us search in vain at every sample. A list can change and yet
     * look the same, so a miss is believed only for a while. */
    enum { USES_OF_A_MISS = 256, MISS_GRANULE = 512 };
    uint64_t key = mix(mix(mix(head.first, head.relevant), head.action), address / MISS_GRANULE);
    size_t slot = key % VP_COUNT(cache->misses);
    if (cache->misses[slot].key == key && cache->misses[slot].uses_left) {
        cache->misses[slot].uses_left--;
        return NULL;
    }
    vp_gdb_function found = {.descriptor = list, .entry = head.first};
    for (list_entry entry; found.entry && fetch(self, found.entry, &entry, sizeof entry);
         found.entry = entry.next) {
        if (!search_object(self, entry, address, &found))
            continue;
        found.fingerprint = fingerprint_of(self, &found);
        if (!found.fingerprint)
            return NULL;
        vp_gdb_function *kept = &cache->functions[cache->count++ % VP_COUNT(cache->functions)];
        *kept = found;
        return kept;
    }
    /* A short search is cheap to repeat. */
    cache->misses[slot].key = key;
    cache->misses[slot].uses_left = VP_MIN(self->reads / 16, (unsigned)USES_OF_A_MISS);
    return NULL;
}

const vp_gdb_function *vp_gdb_find(vp_gdb_cache *cache, vp_memory_reader *memory,
                                   const vp_jit_hints *hints, uintptr_t address) {
    search self = {cache, memory};
    for (size_t i = 0; i < VP_MIN(cache->count, VP_COUNT(cache->functions)); i++) {
        vp_gdb_function *known = &cache->functions[i];
        if (address < known->start || address >= known->end)
            continue;
        if (fingerprint_of(&self, known) == known->fingerprint)
            return known;
        known->end = 0;
    }
    const vp_gdb_function *found = NULL;
    for (size_t i = 0; !found && i < VP_MAX_JIT_DESCRIPTORS && hints->descriptors[i]; i++)
        found = search_list(&self, hints->descriptors[i], address);
    return found;
}

/* LLVM leaves debug sections as it made them, and only tells where it has put the others. */
static void relocate(search *self, const object_file *file, const Elf64_Shdr *relocations,
                     vp_span copy) {
    Elf64_Shdr symbols, section;
    Elf64_Rela relocation;
    Elf64_Sym symbol;
    if (!fetch_section(self, file, relocations->sh_link, &symbols))
        return;
    uintptr_t object = file->entry.object;
    for (size_t at = 0;
         at < relocations->sh_size &&
         fetch(self, object + relocations->sh_offset + at, &relocation, sizeof relocation);
         at += sizeof relocation) {
        uint64_t kind = ELF64_R_TYPE(relocation.r_info), room = copy.end - copy.start;
        size_t size = kind == R_X86_64_64 || kind == R_AARCH64_ABS64   ? sizeof(uint64_t)
                      : kind == R_X86_64_32 || kind == R_AARCH64_ABS32 ? sizeof(uint32_t)
                                                                       : 0;
        if (relocation.r_offset > room || size > room - relocation.r_offset ||
            !fetch(self,
                   object + symbols.sh_offset + ELF64_R_SYM(relocation.r_info) * sizeof symbol,
                   &symbol, sizeof symbol) ||
            !fetch_section(self, file, symbol.st_shndx, &section))
            continue;
        /* What points into another debug section is an offset, wherever that was loaded. */
        uint64_t value = (section.sh_flags & SHF_EXECINSTR ? section.sh_addr : 0) +
                         symbol.st_value + (uint64_t)relocation.r_addend;
        memcpy((void *)(copy.start + relocation.r_offset), &value, size);
    }
}

/* Copies the section to `room`, which it then takes from. Gives its number, or 0. */
static size_t copy_section(search *self, const object_file *file, const char *name, vp_span *room,
                           vp_span *copy) {
    Elf64_Shdr section;
    for (size_t number = 1; fetch_section(self, file, number, &section); number++) {
        if (section.sh_type != SHT_PROGBITS ||
            section.sh_flags & (SHF_EXECINSTR | VP_ELF_COMPRESSED) ||
            !is_named(self, file, &section, name))
            continue;
        if (section.sh_size > room->end - room->start ||
            !fetch(self, file->entry.object + section.sh_offset, (void *)room->start,
                   section.sh_size))
            return 0;
        *copy = (vp_span){room->start, room->start + section.sh_size};
        room->start = copy->end;
        return number;
    }
    return 0;
}

void vp_gdb_read_lines(vp_gdb_cache *cache, vp_memory_reader *memory,
                       const vp_gdb_function *function) {
    search self = {cache, memory};
    object_file file;
    vp_line_sections sections = {0};
    vp_span room = {(uintptr_t)cache->line_sections,
                    (uintptr_t)cache->line_sections + sizeof cache->line_sections};
    size_t program =
        fetch(&self, function->entry, &file.entry, sizeof file.entry) && fetch_header(&self, &file)
            ? copy_section(&self, &file, ".debug_line", &room, &sections.program)
            : 0;
    Elf64_Shdr section;
    for (size_t number = 1; program && fetch_section(&self, &file, number, &section); number++)
        if (section.sh_type == SHT_RELA && section.sh_info == program)
            relocate(&self, &file, &section, sections.program);
    if (program)
        copy_section(&self, &file, ".debug_line_str", &room, &sections.strings);
    vp_debug_line_read(sections, (vp_span){function->start, function->end}, &cache->lines);
}
