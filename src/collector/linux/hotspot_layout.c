#include "collector/linux/hotspot_layout.h"

#include <stdio.h>

#include "walk/native/elf/hotspot.h"

enum { HEAPS = VP_HOTSPOT_FIELDS, FLAGS, FLAG_COUNT, FLAG_SIZE, FLAG_NAME, FLAG_VALUE, WANTED };
enum { MOST_ENTRIES = 1 << 13, LONGEST_NAME = 48 };

/* One without a field stands for the size of its type. Some have moved between versions. */
static const struct {
    unsigned place;
    const char *type, *field;
} NAMES[] = {{VP_HOTSPOT_ARRAY_LENGTH, "GrowableArrayBase", "_len"},
             {VP_HOTSPOT_ARRAY_LENGTH, "GenericGrowableArray", "_len"},
             {VP_HOTSPOT_ARRAY_ITEMS, "GrowableArray<int>", "_data"},
             {VP_HOTSPOT_HEAP_MEMORY, "CodeHeap", "_memory"},
             {VP_HOTSPOT_HEAP_MAP, "CodeHeap", "_segmap"},
             {VP_HOTSPOT_HEAP_SHIFT, "CodeHeap", "_log2_segment_size"},
             {VP_HOTSPOT_SPACE_LOW, "VirtualSpace", "_low"},
             {VP_HOTSPOT_SPACE_HIGH, "VirtualSpace", "_high"},
             {VP_HOTSPOT_BLOCK_USED, "HeapBlock::Header", "_used"},
             {VP_HOTSPOT_BLOCK_SIZE, "HeapBlock", ""},
             {VP_HOTSPOT_BLOB_LABEL, "CodeBlob", "_name"},
             {VP_HOTSPOT_BLOB_METHOD, "nmethod", "_method"},
             {VP_HOTSPOT_BLOB_METHOD, "CompiledMethod", "_method"},
             {VP_HOTSPOT_BLOB_COMPILATION, "nmethod", "_compile_id"},
             {VP_HOTSPOT_METHOD_CONSTANT, "Method", "_constMethod"},
             {VP_HOTSPOT_METHOD_POOL, "ConstMethod", "_constants"},
             {VP_HOTSPOT_METHOD_NAME, "ConstMethod", "_name_index"},
             {VP_HOTSPOT_POOL_CLASS, "ConstantPool", "_pool_holder"},
             {VP_HOTSPOT_POOL_SIZE, "ConstantPool", ""},
             {VP_HOTSPOT_CLASS_NAME, "Klass", "_name"},
             {VP_HOTSPOT_SYMBOL_LENGTH, "Symbol", "_length"},
             {VP_HOTSPOT_SYMBOL_BODY, "Symbol", "_body"},
             {HEAPS, "CodeCache", "_heaps"},
             {FLAGS, "JVMFlag", "flags"},
             {FLAG_COUNT, "JVMFlag", "numFlags"},
             {FLAG_SIZE, "JVMFlag", ""},
             {FLAG_NAME, "JVMFlag", "_name"},
             {FLAG_VALUE, "JVMFlag", "_addr"},
             {FLAGS, "Flag", "flags"},
             {FLAG_COUNT, "Flag", "numFlags"},
             {FLAG_SIZE, "Flag", ""},
             {FLAG_NAME, "Flag", "_name"},
             {FLAG_VALUE, "Flag", "_addr"}};

typedef struct {
    vp_memory_reader *memory;
    uint64_t values[WANTED], found; /* a bit for each */
} scan;

static uintptr_t word_at(scan *self, uintptr_t address) {
    uintptr_t word;
    return address && vp_memory_read(self->memory, address, &word, sizeof word) ? word : 0;
}

static uintptr_t variable(const vp_loaded_image *image, vp_memory_reader *memory,
                          const char *ending) {
    char name[64];
    snprintf(name, sizeof name, "gHotSpotVM%s", ending);
    return word_at(&(scan){memory}, vp_loaded_image_symbol(image, memory, name));
}

vp_hotspot_tables vp_hotspot_tables_of(const vp_loaded_image *image, vp_memory_reader *memory) {
    return (vp_hotspot_tables){
        {variable(image, memory, "Structs"), variable(image, memory, "StructEntryArrayStride"),
         variable(image, memory, "StructEntryTypeNameOffset"),
         variable(image, memory, "StructEntryOffsetOffset"),
         variable(image, memory, "StructEntryFieldNameOffset"),
         variable(image, memory, "StructEntryAddressOffset")},
        {variable(image, memory, "Types"), variable(image, memory, "TypeEntryArrayStride"),
         variable(image, memory, "TypeEntryTypeNameOffset"),
         variable(image, memory, "TypeEntrySizeOffset")}};
}

static bool read_name(scan *self, uintptr_t pointer, char name[LONGEST_NAME]) {
    return vp_hotspot_read_text(self->memory, word_at(self, pointer), name, LONGEST_NAME);
}

/* A static field has an address in place of an offset. */
static void read_table(scan *self, vp_hotspot_table table, bool of_fields) {
    char type[LONGEST_NAME], field[LONGEST_NAME] = "";
    uintptr_t entry = table.first;
    for (int count = 0;
         table.stride && count < MOST_ENTRIES && read_name(self, entry + table.type_at, type);
         count++, entry += table.stride) {
        if (of_fields && !read_name(self, entry + table.field_at, field))
            continue;
        for (size_t i = 0; i < VP_COUNT(NAMES); i++) {
            if (strcmp(type, NAMES[i].type) != 0 || strcmp(field, NAMES[i].field) != 0)
                continue;
            uintptr_t address = of_fields ? word_at(self, entry + table.address_at) : 0;
            self->values[NAMES[i].place] =
                address ? address : word_at(self, entry + table.value_at);
            self->found |= 1ULL << NAMES[i].place;
        }
    }
}

static uintptr_t find_flag(scan *self, const char *wanted) {
    const uint64_t *values = self->values;
    uintptr_t flag = word_at(self, values[FLAGS]), count = word_at(self, values[FLAG_COUNT]);
    char name[LONGEST_NAME];
    for (size_t i = 0; i < count && i < MOST_ENTRIES; i++, flag += values[FLAG_SIZE])
        if (read_name(self, flag + values[FLAG_NAME], name) && !strcmp(name, wanted))
            return word_at(self, flag + values[FLAG_VALUE]);
    return 0;
}

void vp_hotspot_layout_read(vp_hotspot_layout *layout, const vp_hotspot_tables *tables,
                            vp_memory_reader *memory) {
    const uint64_t needed = (2ULL << HEAPS) - 1;
    scan self = {memory};
    read_table(&self, tables->fields, true);
    read_table(&self, tables->types, false);
    layout->frame_pointer_flag = find_flag(&self, "PreserveFramePointer");
    if ((self.found & needed) != needed)
        return;
    for (size_t i = 0; i < VP_HOTSPOT_FIELDS; i++)
        layout->offsets[i] = (uint32_t)self.values[i];
    layout->heaps = self.values[HEAPS];
}
