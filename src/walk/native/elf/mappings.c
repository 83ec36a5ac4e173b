/* Runs in the signal handler. */
#include "walk/native/elf/mappings.h"

#include <link.h>

#include "base/compiler.h"
#include "base/map.h"

enum { UNFINISHED, LIVE, RETIRED };
enum { MOST_SEGMENTS = 64, MOST_NOTES = 16, LONGEST_NAME = 4096 };

/* Only the pages in use cost memory. */
static vp_mapping own_mappings[VP_MAX_MAPPINGS];
static _Atomic uint8_t own_states[VP_MAX_MAPPINGS];
static char own_names[VP_MAX_MAPPINGS * VP_MEAN_MODULE_NAME];
static vp_cached_rule own_rules[VP_RULE_SETS][2];
vp_mapping_table vp_own_mappings = {VP_MAX_MAPPINGS, own_mappings, own_states, own_names,
                                    own_rules};

static _Atomic(vp_object_finder *) object_finder;

uint32_t vp_mappings_count(const vp_mapping_table *table) {
    size_t taken = table->mappings_taken;
    return (uint32_t)VP_MIN(taken, table->capacity - 1);
}

bool vp_mappings_is_live(const vp_mapping_table *table, uint32_t module) {
    return atomic_load_explicit(&table->states[module], memory_order_acquire) == LIVE;
}

void vp_mappings_retire(vp_mapping_table *table, uint32_t module) {
    table->states[module] = RETIRED;
    table->any_retired = true;
}

vp_build_id vp_build_id_of(const vp_mapping *mapping) {
    vp_build_id id = {{0}};
    for (size_t i = 0; i < 2 * (size_t)mapping->build_id_size; i++)
        id.text[i] = "0123456789abcdef"[mapping->build_id[i / 2] >> (i % 2 ? 0 : 4) & 15];
    return id;
}

void vp_mappings_use_finder(vp_object_finder *finder) {
    object_finder = finder;
}

bool vp_fingerprint_hash(vp_memory_reader *memory, uintptr_t address, size_t size, uint64_t *hash) {
    vp_reader reader = {memory, memory->low, memory->high, address};
    *hash = size;
    for (uint64_t word; size >= sizeof word; size -= sizeof word) {
        vp_reader_copy(&reader, &word, sizeof word);
        *hash = vp_hash(*hash ^ word);
    }
    while (size--)
        *hash = *hash * 257 + vp_reader_byte(&reader);
    return !reader.failed;
}

/* Not inlined, so that its locals and those of vp_mappings_add do not add up. */
static VP_NOINLINE bool ask_loader(vp_memory_reader *memory, uintptr_t address,
                                   vp_loader_entry *entry) {
    struct { /* struct dl_find_object, which older headers lack */
        uint64_t flags;
        uintptr_t start, end, link_map, rest[12];
    } object;
    vp_object_finder *finder = object_finder;
    struct link_map link;
    Elf64_Ehdr header;
    if (!finder || memory->source || finder((void *)address, &object) != 0 ||
        !vp_memory_read(memory, object.link_map, &link, sizeof link) ||
        !vp_memory_read(memory, object.start, &header, sizeof header) ||
        memcmp(header.e_ident, ELFMAG, SELFMAG) != 0)
        return false;
    *entry = (vp_loader_entry){(uintptr_t)link.l_name, object.start + header.e_phoff, link.l_addr,
                               header.e_phnum};
    return true;
}

static uint64_t hash_name(vp_memory_reader *memory, uintptr_t name, size_t *length) {
    uint64_t hash = 0;
    vp_reader reader = {memory, memory->low, memory->high, name};
    for (*length = 0; *length < LONGEST_NAME; ++*length) {
        uint8_t letter = vp_reader_byte(&reader);
        if (!letter)
            break;
        hash = hash * 257 + letter;
    }
    return hash;
}

static bool is_mapped(vp_memory_reader *memory, const vp_mapping *mapping) {
    const vp_fingerprint *print = &mapping->fingerprint;
    uint64_t hash;
    if (!vp_fingerprint_hash(memory, print->address, print->size, &hash) || hash != print->hash)
        return false;
    /* Two files without build IDs can have the same fingerprint, so their names count too. */
    vp_loader_entry entry;
    size_t length;
    return mapping->build_id_size || !ask_loader(memory, mapping->start, &entry) ||
           hash_name(memory, entry.name, &length) == mapping->name_hash;
}

bool vp_mappings_check(vp_memory_reader *memory, uint32_t module) {
    vp_mapping_table *table = vp_mappings_of(memory);
    if (!vp_mappings_is_live(table, module))
        return false;
    if (table->mappings[module].permanent || is_mapped(memory, &table->mappings[module]))
        return true;
    vp_mappings_retire(table, module);
    return false;
}

static void find_build_id(vp_memory_reader *memory, const Elf64_Phdr *notes, vp_mapping *mapping) {
    uintptr_t start = mapping->bias + notes->p_vaddr, pad = notes->p_align == 8 ? 7 : 3;
    struct {
        Elf64_Nhdr header;
        char owner[4];
    } note;
    for (size_t at = 0, i = 0; i < MOST_NOTES && at + sizeof note <= notes->p_filesz; i++) {
        if (!vp_memory_read(memory, start + at, &note, sizeof note))
            return;
        at = (at + sizeof note.header + note.header.n_namesz + pad) & ~pad;
        uint32_t size = note.header.n_descsz;
        if (note.header.n_type == NT_GNU_BUILD_ID && !memcmp(note.owner, "GNU", 4) && size &&
            size <= VP_MAX_BUILD_ID &&
            vp_memory_read(memory, start + at, mapping->build_id, size)) {
            mapping->build_id_size = (uint8_t)size;
            mapping->fingerprint = (vp_fingerprint){0, notes->p_offset + at, start + at, size};
            return;
        }
        at = (at + size + pad) & ~pad;
    }
}

static bool read_segment(vp_memory_reader *memory, const vp_loader_entry *entry, size_t i,
                         Elf64_Phdr *into) {
    return i < VP_MIN(entry->segment_count, MOST_SEGMENTS) &&
           vp_memory_read(memory, entry->segments + i * sizeof *into, into, sizeof *into);
}

bool vp_mapping_describe(vp_memory_reader *memory, const vp_loader_entry *entry,
                         vp_mapping *mapping) {
    *mapping = (vp_mapping){UINTPTR_MAX, .bias = entry->bias, .segments = entry->segments,
                            .segment_count = (uint32_t)entry->segment_count,
                            .permanent = entry->permanent};
    vp_fingerprint *print = &mapping->fingerprint;
    Elf64_Phdr segment;
    for (size_t i = 0; read_segment(memory, entry, i, &segment); i++) {
        if (segment.p_type == PT_GNU_EH_FRAME)
            mapping->index = entry->bias + segment.p_vaddr;
        else if (segment.p_type == PT_NOTE)
            find_build_id(memory, &segment, mapping);
    }
    for (size_t i = 0; read_segment(memory, entry, i, &segment); i++) {
        uintptr_t start = entry->bias + segment.p_vaddr, end = start + segment.p_filesz;
        if (segment.p_type != PT_LOAD)
            continue;
        if (segment.p_flags & PF_X && segment.p_vaddr + segment.p_filesz <= UINT32_MAX) {
            mapping->start = VP_MIN(mapping->start, start);
            mapping->end = VP_MAX(mapping->end, end);
        }
        if (segment.p_flags & PF_R && mapping->index >= start && mapping->index < end) {
            mapping->tables_low = start;
            mapping->tables_high = end;
            mapping->tables_offset = segment.p_offset;
        }
        /* The index lists where every function starts, so it differs more than the headers do. */
        uintptr_t sampled = mapping->index ? mapping->index : start;
        if (!print->size && sampled >= start && sampled < end)
            *print = (vp_fingerprint){0, segment.p_offset + (sampled - start), sampled,
                                      (uint32_t)VP_MIN(end - sampled, VP_LONGEST_FINGERPRINT)};
    }
    return mapping->end && vp_fingerprint_hash(memory, print->address, print->size, &print->hash);
}

static uint32_t revive(vp_mapping_table *table, const vp_mapping *mapping) {
    for (uint32_t module = vp_mappings_count(table); module; module--) {
        const vp_mapping *old = &table->mappings[module];
        if (table->states[module] != UNFINISHED && old->bias == mapping->bias &&
            old->name_hash == mapping->name_hash &&
            old->fingerprint.hash == mapping->fingerprint.hash) {
            table->states[module] = LIVE;
            return module;
        }
    }
    return 0;
}

/* `memory` reads the name. */
static uint32_t append(vp_mapping_table *table, const vp_mapping *mapping, vp_memory_reader *memory,
                       uintptr_t name, size_t length) {
    size_t place = atomic_fetch_add(&table->names_taken, length + 1);
    if (place + length >= table->capacity * VP_MEAN_MODULE_NAME ||
        !vp_memory_read(memory, name, table->names + place, length))
        return 0;
    size_t module = atomic_fetch_add(&table->mappings_taken, 1) + 1;
    if (module >= table->capacity)
        return 0;
    table->mappings[module] = *mapping;
    table->mappings[module].name = table->names + place;
    table->states[module] = LIVE;
    return (uint32_t)module;
}

uint32_t vp_mappings_add(vp_memory_reader *memory, const vp_loader_entry *entry) {
    vp_mapping_table *table = vp_mappings_of(memory);
    vp_mapping mapping;
    if (!vp_mapping_describe(memory, entry, &mapping))
        return 0;
    size_t length;
    mapping.name_hash = hash_name(memory, entry->name, &length);
    uint32_t module = revive(table, &mapping);
    return module ? module : append(table, &mapping, memory, entry->name, length);
}

uint32_t vp_mappings_insert(vp_mapping_table *table, const vp_mapping *mapping, const char *name) {
    size_t length = strlen(name);
    vp_memory_reader here = {(uintptr_t)name, (uintptr_t)name + length + 1};
    uint32_t module = revive(table, mapping);
    return module ? module : append(table, mapping, &here, here.low, length);
}

static bool holds(const vp_mapping *mapping, uintptr_t address) {
    return address >= mapping->start && address < mapping->end;
}

static uint32_t find_known(vp_memory_reader *memory, uintptr_t address) {
    vp_mapping_table *table = vp_mappings_of(memory);
    for (uint32_t module = 1, count = vp_mappings_count(table); module <= count; module++)
        if (vp_mappings_is_live(table, module) && holds(&table->mappings[module], address) &&
            vp_mappings_check(memory, module))
            return module;
    return 0;
}

uint32_t vp_mappings_find(vp_memory_reader *memory, uintptr_t address) {
    vp_mapping_table *table = vp_mappings_of(memory);
    uint32_t module = find_known(memory, address);
    if (module)
        return module;
    if (table->discover) {
        table->discover(table, address);
        return find_known(memory, address);
    }
    vp_loader_entry entry;
    module = ask_loader(memory, address, &entry) ? vp_mappings_add(memory, &entry) : 0;
    return holds(&table->mappings[module], address) ? module : 0;
}

bool vp_modules_find_in(vp_memory_reader *memory, uintptr_t address, vp_place *place) {
    vp_mapping_table *table = vp_mappings_of(memory);
    uint32_t module = table ? vp_mappings_find(memory, address) : 0;
    if (module)
        *place = (vp_place){module, (uint32_t)(address - table->mappings[module].bias)};
    return module != 0;
}

bool vp_modules_find(uintptr_t address, vp_place *place) {
    return vp_modules_find_in(&(vp_memory_reader){0}, address, place);
}
