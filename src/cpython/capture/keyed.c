#include "objects.h"

#include "keyed.h"

static uint32_t *slot_of(const vp_keyed *table, uint64_t key) {
    size_t mask = 2 * table->capacity - 1, slot = vp_mix(0, key) & mask;
    while (table->slots[slot] && table->keys[table->slots[slot] - 1] != key)
        slot = (slot + 1) & mask;
    return &table->slots[slot];
}

ptrdiff_t vp_keyed_find(const vp_keyed *table, uint64_t key) {
    return table->count ? (ptrdiff_t)*slot_of(table, key) - 1 : -1;
}

static bool grow(vp_keyed *table, size_t record_size) {
    size_t capacity = table->capacity ? 2 * table->capacity : 16;
    void *records = realloc(table->records, capacity * record_size);
    table->records = records ? records : table->records;
    uint64_t *keys = realloc(table->keys, capacity * sizeof *keys);
    table->keys = keys ? keys : table->keys;
    uint32_t *slots = records && keys ? calloc(2 * capacity, sizeof *slots) : NULL;
    if (!slots)
        return false;
    free(table->slots);
    table->slots = slots;
    table->capacity = capacity;
    for (uint32_t i = 0; i < table->count; i++)
        *slot_of(table, keys[i]) = i + 1;
    return true;
}

void *vp_keyed_add(vp_keyed *table, uint64_t key, size_t record_size) {
    if (table->count == table->capacity && !grow(table, record_size))
        return NULL;
    table->keys[table->count] = key;
    *slot_of(table, key) = (uint32_t)table->count + 1;
    return memset((char *)table->records + table->count++ * record_size, 0, record_size);
}

void vp_keyed_empty(vp_keyed *table) {
    if (table->count)
        memset(table->slots, 0, 2 * table->capacity * sizeof *table->slots);
    table->count = 0;
}

void vp_keyed_free(vp_keyed *table) {
    free(table->records);
    free(table->keys);
    free(table->slots);
    *table = (vp_keyed){0};
}
