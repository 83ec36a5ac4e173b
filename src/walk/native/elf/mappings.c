/* Runs in the signal handler. */
#include "walk/native/elf/mappings.h"

#include <link.h>

#include "base/compiler.h"
#include "base/map.h"

enum { UNFINISHED, LIVE, RETIRED };
enum { MOST_SEGMENTS = 64, MOST_NOTES = 16, LONGEST_NAME = 4096 };

/* Only the pages in use cost memory. */
static vp_mapping mappings[VP_MAX_MAPPINGS];
static _Atomic uint8_t states[VP_MAX_MAPPINGS];
static char names[VP_MAX_MAPPINGS * 128];
static _Atomic size_t mappings_taken, names_taken;
static _Atomic bool any_retired;
static _Atomic(vp_object_finder *) object_finder;

uint32_t vp_mappings_count(void) {
    size_t taken = mappings_taken;
    return (uint32_t)VP_MIN(taken, VP_MAX_MAPPINGS - 1);
}

const vp_mapping *vp_mappings_get(uint32_t module) {
    return &mappings[module];
}

bool vp_mappings_is_live(uint32_t module) {
    return atomic_load_explicit(&states[module], memory_order_acquire) == LIVE;
}

void vp_mappings_retire(uint32_t module) {
    states[module] = RETIRED;
    any_retired = true;
}

bool vp_mappings_take_retired(void) {
    return atomic_exchange(&any_retired, false);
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
    if (!finder || finder((void *)address, &object) != 0 ||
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
    if (!vp_mappings_is_live(module))
        return false;
    if (mappings[module].permanent || is_mapped(memory, &mappings[module]))
        return true;
    vp_mappings_retire(module);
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

static bool describe(vp_memory_reader *memory, const vp_loader_entry *entry, vp_mapping *mapping) {
    *mapping = (vp_mapping){UINTPTR_MAX, .bias = entry->bias, .permanent = entry->permanent};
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
        }
        /* The index lists where every function starts, so it differs more than the headers do. */
        uintptr_t sampled = mapping->index ? mapping->index : start;
        if (!print->size && sampled >= start && sampled < end)
            *print = (vp_fingerprint){0, segment.p_offset + (sampled - start), sampled,
                                      (uint32_t)VP_MIN(end - sampled, VP_LONGEST_FINGERPRINT)};
    }
    return mapping->end && vp_fingerprint_hash(memory, print->address, print->size, &print->hash);
}

uint32_t vp_mappings_add(vp_memory_reader *memory, const vp_loader_entry *entry) {
    vp_mapping mapping;
    if (!describe(memory, entry, &mapping))
        return 0;
    size_t length;
    mapping.name_hash = hash_name(memory, entry->name, &length);
    for (uint32_t module = vp_mappings_count(); module; module--) {
        const vp_mapping *old = &mappings[module];
        if (states[module] != UNFINISHED && old->bias == mapping.bias &&
            old->name_hash == mapping.name_hash &&
            old->fingerprint.hash == mapping.fingerprint.hash) {
            states[module] = LIVE;
            return module;
        }
    }
    size_t name = atomic_fetch_add(&names_taken, length + 1);
    if (name + length >= sizeof names || !vp_memory_read(memory, entry->name, names + name, length))
        return 0;
    size_t module = atomic_fetch_add(&mappings_taken, 1) + 1;
    if (module >= VP_MAX_MAPPINGS)
        return 0;
    mapping.name = names + name;
    mappings[module] = mapping;
    states[module] = LIVE;
    return (uint32_t)module;
}

static bool holds(uint32_t module, uintptr_t address) {
    return address >= mappings[module].start && address < mappings[module].end;
}

uint32_t vp_mappings_find(vp_memory_reader *memory, uintptr_t address) {
    for (uint32_t module = 1, count = vp_mappings_count(); module <= count; module++)
        if (vp_mappings_is_live(module) && holds(module, address) &&
            vp_mappings_check(memory, module))
            return module;
    vp_loader_entry entry;
    uint32_t module = ask_loader(memory, address, &entry) ? vp_mappings_add(memory, &entry) : 0;
    return holds(module, address) ? module : 0;
}

bool vp_modules_find(uintptr_t address, vp_place *place) {
    vp_memory_reader memory = {0};
    uint32_t module = vp_mappings_find(&memory, address);
    if (module)
        *place = (vp_place){module, (uint32_t)(address - mappings[module].bias)};
    return module != 0;
}
