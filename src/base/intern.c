#include "base/intern.h"

#include <string.h>

/* Sets `key` to the map key that has the string, or that is free for it. When two hashes collide,
 * the later string takes the next key. */
static uint32_t find(const vp_intern *table, const void *bytes, size_t size, uint64_t *key) {
    *key = vp_hash_bytes(bytes, size);
    for (uint32_t number; (number = (uint32_t)vp_map_get(&table->by_hash, *key)); ++*key) {
        const vp_interned *known = vp_intern_get(table, number);
        if (known->size == size && (!size || !memcmp(known->bytes, bytes, size)))
            return number;
    }
    return 0;
}

uint32_t vp_intern_find(const vp_intern *table, const void *bytes, size_t size) {
    uint64_t key;
    return find(table, bytes, size, &key);
}

uint32_t vp_intern_add(vp_intern *table, const void *bytes, size_t size) {
    uint64_t key;
    uint32_t known = find(table, bytes, size, &key);
    if (known)
        return known;
    size_t number = table->strings.count + 1;
    vp_interned *copy = malloc(sizeof *copy + size + 1);
    if (!copy || number > UINT32_MAX || !vp_array_reserve(&table->strings, number) ||
        !vp_map_put(&table->by_hash, key, number)) {
        free(copy);
        return 0;
    }
    copy->size = size;
    if (size)
        memcpy(copy->bytes, bytes, size);
    copy->bytes[size] = 0;
    table->strings.items[table->strings.count++] = copy;
    return (uint32_t)number;
}

const char *vp_intern_text(vp_intern *table, const char *text) {
    uint32_t number = vp_intern_add(table, text, strlen(text));
    return number ? vp_intern_get(table, number)->bytes : NULL;
}

void vp_intern_free(vp_intern *table) {
    for (size_t i = 0; i < table->strings.count; i++)
        free(table->strings.items[i]);
    vp_array_free(&table->strings);
    vp_map_free(&table->by_hash);
}
