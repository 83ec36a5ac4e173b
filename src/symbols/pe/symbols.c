/* Names come from a module's exports, and from the COFF symbols that MinGW leaves. They are copied,
 * since a file that stayed mapped could not be replaced by the program. */
#include "symbols/symbols.h"

#include <string.h>

#include "base/array.h"
#include "base/buffer.h"
#include "base/map.h"
#include "symbols/names.h"
#include "symbols/pe/file.h"

typedef struct {
    uint32_t address, text;
    bool is_private;
} name;

typedef struct {
    /* In these copies, `UnwindData` holds the start of the function that each is a part of. */
    VP_ARRAY(RUNTIME_FUNCTION) parts;
    VP_ARRAY(name) names;
    vp_buffer texts;
    bool names_all, has_lines;
} table;

struct vp_symbols {
    vp_map tables; /* by module */
};

static uint32_t start_of_whole(const vp_pe_file *file, const RUNTIME_FUNCTION *part) {
    for (int links = 0; links < VP_MOST_CHAINED; links++) {
        const vp_unwind_info *info = vp_pe_at(file, part->UnwindData, sizeof *info);
        const RUNTIME_FUNCTION *parent =
            info && vp_is_chained(info)
                ? vp_pe_at(file, part->UnwindData + (uint32_t)vp_unwind_info_size(info),
                           sizeof *parent)
                : NULL;
        if (!parent)
            break;
        part = parent;
    }
    return part->BeginAddress;
}

static void read_parts(table *self, const vp_pe_file *file) {
    IMAGE_DATA_DIRECTORY place =
        file->headers->OptionalHeader.DataDirectory[IMAGE_DIRECTORY_ENTRY_EXCEPTION];
    const RUNTIME_FUNCTION *parts = vp_pe_at(file, place.VirtualAddress, place.Size);
    size_t count = parts ? place.Size / sizeof *parts : 0;
    if (!vp_array_reserve(&self->parts, count))
        return;
    for (; self->parts.count < count; self->parts.count++, parts++) {
        self->parts.items[self->parts.count] = *parts;
        self->parts.items[self->parts.count].UnwindData = start_of_whole(file, parts);
    }
}

/* `text` has at most `room` bytes, and may be NULL. */
static void add_name(table *self, uint32_t address, const char *text, size_t room) {
    size_t start = self->texts.size;
    if (!text)
        return;
    vp_buffer_add(&self->texts, text, strnlen(text, VP_MIN(room, VP_MAX_NAME - 1)));
    vp_buffer_add_byte(&self->texts, 0);
    if (!self->texts.failed &&
        vp_array_push(&self->names, (name){address, (uint32_t)start, text[0] == '_'}) &&
        text[0] != '?')
        vp_name_drop_suffixes((char *)self->texts.bytes + start);
}

static size_t room_after(const vp_pe_file *file, const char *text) {
    return text ? (size_t)(file->bytes + file->size - (const uint8_t *)text) : 0;
}

static void read_exports(table *self, const vp_pe_file *file) {
    IMAGE_DATA_DIRECTORY place =
        file->headers->OptionalHeader.DataDirectory[IMAGE_DIRECTORY_ENTRY_EXPORT];
    const IMAGE_EXPORT_DIRECTORY *exports = vp_pe_at(file, place.VirtualAddress, sizeof *exports);
    if (!exports)
        return;
    uint64_t count = exports->NumberOfNames, function_count = exports->NumberOfFunctions;
    const DWORD *texts = vp_pe_at(file, exports->AddressOfNames, count * sizeof *texts);
    const WORD *numbers = vp_pe_at(file, exports->AddressOfNameOrdinals, count * sizeof *numbers);
    const DWORD *functions =
        vp_pe_at(file, exports->AddressOfFunctions, function_count * sizeof *functions);
    for (size_t i = 0; texts && numbers && functions && i < count; i++) {
        const char *text = numbers[i] < function_count ? vp_pe_at(file, texts[i], 1) : NULL;
        if (text)
            add_name(self, functions[numbers[i]], text, room_after(file, text));
    }
}

static void read_coff_symbols(table *self, const vp_pe_file *file) {
    const IMAGE_FILE_HEADER *header = &file->headers->FileHeader;
    uint64_t size = (uint64_t)header->NumberOfSymbols * IMAGE_SIZEOF_SYMBOL;
    const IMAGE_SYMBOL *symbols = vp_pe_bytes(file, header->PointerToSymbolTable, size);
    for (size_t i = 0; symbols && i < header->NumberOfSymbols;
         i += 1U + symbols[i].NumberOfAuxSymbols) {
        const IMAGE_SYMBOL *symbol = &symbols[i];
        if (!ISFCN(symbol->Type) || symbol->SectionNumber < 1 ||
            symbol->SectionNumber > header->NumberOfSections)
            continue;
        uint32_t address = file->sections[symbol->SectionNumber - 1].VirtualAddress + symbol->Value;
        if (symbol->N.Name.Short) {
            add_name(self, address, (const char *)symbol->N.ShortName, IMAGE_SIZEOF_SHORT_NAME);
        } else {
            const char *text =
                vp_pe_bytes(file, header->PointerToSymbolTable + size + symbol->N.Name.Long, 1);
            add_name(self, address, text, room_after(file, text));
        }
        self->names_all = true;
    }
}

/* A look-up finds the last name at an address. So public names sort last, and among them the one
 * that was read first. */
static int compare_names(const void *first, const void *second) {
    const name *a = first, *b = second;
    if (a->address != b->address)
        return a->address < b->address ? -1 : 1;
    if (a->is_private != b->is_private)
        return a->is_private ? -1 : 1;
    return (a->text < b->text) - (a->text > b->text);
}

static table *table_of(vp_symbols *symbols, uint32_t module) {
    table *self = (table *)(uintptr_t)vp_map_get(&symbols->tables, module);
    if (self)
        return self;
    self = calloc(1, sizeof *self);
    if (!self || !vp_map_put(&symbols->tables, module, (uintptr_t)self)) {
        free(self);
        return NULL;
    }
    const vp_loaded_module *loaded = vp_modules_get(module);
    vp_pe_file file;
    if (!vp_pe_open(&file, &(vp_module){loaded->path, loaded->build_id}))
        return self;
    read_parts(self, &file);
    read_exports(self, &file);
    read_coff_symbols(self, &file);
    vp_pe_close(&file);
    if (self->names.count)
        qsort(self->names.items, self->names.count, sizeof(name), compare_names);
    self->has_lines = vp_pe_has_debug_file(loaded->path);
    return self;
}

static const name *last_name_up_to(const table *self, uint32_t address) {
    size_t low = 0;
    for (size_t high = self->names.count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (self->names.items[middle].address <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low ? &self->names.items[low - 1] : NULL;
}

vp_symbol vp_symbols_find(vp_symbols *symbols, vp_place place) {
    /* A function that needs no unwind data has no known size. Such functions are mostly short. */
    enum { SHORT_FUNCTION = 32 };
    const table *self = table_of(symbols, place.module);
    if (!self)
        return (vp_symbol){NULL, place.address};
    const RUNTIME_FUNCTION *parts = self->parts.items;
    uint32_t count = (uint32_t)self->parts.count;
    const RUNTIME_FUNCTION *part = vp_function_at(parts, count, place.address);
    vp_symbol symbol = {NULL, part ? part->UnwindData : place.address, self->has_lines};
    const name *found = last_name_up_to(self, symbol.start);
    if (found && (part ? found->address == symbol.start
                       : !vp_function_at(parts, count, found->address) &&
                             (self->names_all || symbol.start - found->address < SHORT_FUNCTION))) {
        symbol.name = (const char *)self->texts.bytes + found->text;
        symbol.start = found->address;
    }
    return symbol;
}

vp_symbols *vp_symbols_new(void) {
    return calloc(1, sizeof(vp_symbols));
}

void vp_symbols_free(vp_symbols *symbols) {
    for (size_t i = 0; symbols && i < symbols->tables.capacity; i++) {
        table *self = (table *)(uintptr_t)symbols->tables.entries[i].value;
        if (!self)
            continue;
        vp_array_free(&self->parts);
        vp_array_free(&self->names);
        vp_buffer_free(&self->texts);
        free(self);
    }
    if (symbols)
        vp_map_free(&symbols->tables);
    free(symbols);
}
