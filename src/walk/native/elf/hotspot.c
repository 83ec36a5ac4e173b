/* Runs in the signal handler. */
#include "walk/native/elf/hotspot.h"

#include "base/compiler.h"

typedef struct {
    const vp_hotspot_layout *layout;
    vp_memory_reader *memory;
} jvm;

/* 0 if it cannot be read. Both of our CPUs are little-endian. */
static uint64_t number_at(jvm self, uintptr_t address, size_t size) {
    uint64_t value = 0;
    return vp_memory_read(self.memory, address, &value, size) ? value : 0;
}

static uint64_t field(jvm self, uintptr_t object, vp_hotspot_field which, size_t size) {
    return object ? number_at(self, object + self.layout->offsets[which], size) : 0;
}

static uintptr_t pointer(jvm self, uintptr_t object, vp_hotspot_field which) {
    return field(self, object, which, sizeof(uintptr_t));
}

/* A heap has a byte for each of its segments, which says how far to go back towards the start of
 * the block that holds it. */
static uintptr_t find_in_heap(jvm self, uintptr_t heap, uintptr_t address) {
    enum { FREE = 0xff, MOST_HOPS = 1024 };
    const uint32_t *offsets = self.layout->offsets;
    uintptr_t space = heap + offsets[VP_HOTSPOT_HEAP_MEMORY];
    uintptr_t low = pointer(self, space, VP_HOTSPOT_SPACE_LOW);
    if (address < low || address >= pointer(self, space, VP_HOTSPOT_SPACE_HIGH))
        return 0;
    uintptr_t map = pointer(self, heap + offsets[VP_HOTSPOT_HEAP_MAP], VP_HOTSPOT_SPACE_LOW);
    unsigned shift = field(self, heap, VP_HOTSPOT_HEAP_SHIFT, 1) % 32;
    uintptr_t segment = (address - low) >> shift;
    uint8_t hop = FREE;
    for (int hops = 0; hop && hops < MOST_HOPS; hops++, segment -= hop)
        if (!vp_memory_read(self.memory, map + segment, &hop, 1) || hop == FREE || hop > segment)
            return 0;
    uintptr_t block = low + (segment << shift);
    return !hop && field(self, block, VP_HOTSPOT_BLOCK_USED, 1)
               ? block + offsets[VP_HOTSPOT_BLOCK_SIZE]
               : 0;
}

bool vp_hotspot_read_text(vp_memory_reader *memory, uintptr_t address, char *text,
                          size_t capacity) {
    size_t length = 0;
    while (length + 1 < capacity && vp_memory_read(memory, address + length, text + length, 1) &&
           text[length])
        length++;
    text[length] = 0;
    return length;
}

bool vp_hotspot_find(const vp_hotspot_layout *layout, vp_memory_reader *memory, uintptr_t address,
                     vp_hotspot_blob *blob) {
    enum { MOST_HEAPS = 8 };
    jvm self = {layout, memory};
    uintptr_t heaps = number_at(self, layout->heaps, sizeof heaps), start = 0;
    uintptr_t items = pointer(self, heaps, VP_HOTSPOT_ARRAY_ITEMS);
    uint64_t count = field(self, heaps, VP_HOTSPOT_ARRAY_LENGTH, sizeof(int32_t));
    for (size_t i = 0; !start && i < count && i < MOST_HEAPS; i++)
        start =
            find_in_heap(self, number_at(self, items + i * sizeof start, sizeof start), address);
    char label[sizeof "native nmethod" + 1];
    *blob = (vp_hotspot_blob){pointer(self, start, VP_HOTSPOT_BLOB_LABEL)};
    if (!blob->label || !vp_hotspot_read_text(memory, blob->label, label, sizeof label))
        return false;
    blob->is_interpreter = !strcmp(label, "Interpreter");
    if (strcmp(label, "nmethod") != 0 && strcmp(label, "native nmethod") != 0)
        return true;
    blob->method = pointer(self, start, VP_HOTSPOT_BLOB_METHOD);
    blob->compilation = (uint32_t)field(self, start, VP_HOTSPOT_BLOB_COMPILATION, sizeof(int32_t));
    return blob->method;
}

uintptr_t vp_hotspot_interpreted_method(vp_memory_reader *memory, uintptr_t frame_pointer) {
    enum { METHOD_SLOT = 3 }; /* interpreter_frame_method_offset, on both of our CPUs */
    return number_at((jvm){NULL, memory}, frame_pointer - METHOD_SLOT * sizeof frame_pointer,
                     sizeof frame_pointer);
}

/* Gives its length, which is cut to fit. */
static size_t read_symbol(jvm self, uintptr_t symbol, char *text, size_t room) {
    size_t length = field(self, symbol, VP_HOTSPOT_SYMBOL_LENGTH, sizeof(uint16_t));
    length = VP_MIN(length, room);
    uintptr_t body = symbol + self.layout->offsets[VP_HOTSPOT_SYMBOL_BODY];
    return length && vp_memory_read(self.memory, body, text, length) ? length : 0;
}

bool vp_hotspot_name(const vp_hotspot_layout *layout, vp_memory_reader *memory,
                     const vp_hotspot_blob *blob, char *name, size_t capacity) {
    jvm self = {layout, memory};
    if (!blob->method)
        return vp_hotspot_read_text(memory, blob->label, name, capacity);
    uintptr_t constant = pointer(self, blob->method, VP_HOTSPOT_METHOD_CONSTANT);
    uintptr_t pool = pointer(self, constant, VP_HOTSPOT_METHOD_POOL);
    uintptr_t owner = pointer(self, pool, VP_HOTSPOT_POOL_CLASS);
    uintptr_t slot = field(self, constant, VP_HOTSPOT_METHOD_NAME, sizeof(uint16_t));
    size_t dot = read_symbol(self, pointer(self, owner, VP_HOTSPOT_CLASS_NAME), name, capacity / 2);
    for (size_t i = 0; i < dot; i++)
        if (name[i] == '/')
            name[i] = '.';
    name[dot] = '.';
    /* A pool's entries follow it. */
    uintptr_t symbol = pointer(self, pool + slot * sizeof slot, VP_HOTSPOT_POOL_SIZE);
    size_t length = read_symbol(self, symbol, name + dot + 1, capacity - dot - 2);
    name[dot + 1 + length] = 0;
    return dot && length;
}
