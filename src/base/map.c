#include "base/map.h"

#include <stdlib.h>

#include "base/error.h"

static vp_map_entry *place_of(const vp_map *map, uint64_t key) {
    size_t mask = map->capacity - 1;
    size_t index = vp_hash(key) & mask;
    while (map->entries[index].value && map->entries[index].key != key)
        index = (index + 1) & mask;
    return &map->entries[index];
}

static bool grow(vp_map *map) {
    vp_map grown = {.count = map->count, .capacity = map->capacity ? map->capacity * 2 : 64};
    grown.entries = calloc(grown.capacity, sizeof *grown.entries);
    if (!grown.entries)
        return vp_count_shortage();
    for (size_t i = 0; i < map->capacity; i++)
        if (map->entries[i].value)
            *place_of(&grown, map->entries[i].key) = map->entries[i];
    free(map->entries);
    *map = grown;
    return true;
}

uint64_t vp_map_get(const vp_map *map, uint64_t key) {
    return map->count ? place_of(map, key)->value : 0;
}

bool vp_map_put(vp_map *map, uint64_t key, uint64_t value) {
    if (map->count >= map->capacity - map->capacity / 4 && !grow(map))
        return false;
    vp_map_entry *entry = place_of(map, key);
    map->count += !entry->value;
    *entry = (vp_map_entry){key, value};
    return true;
}

uint64_t vp_map_remove(vp_map *map, uint64_t key) {
    uint64_t value = vp_map_get(map, key);
    if (!value)
        return 0;
    /* The entries that follow move back, so that no search stops early at the hole. */
    size_t mask = map->capacity - 1;
    size_t hole = (size_t)(place_of(map, key) - map->entries);
    for (size_t next = (hole + 1) & mask; map->entries[next].value; next = (next + 1) & mask) {
        size_t home = vp_hash(map->entries[next].key) & mask;
        if (((next - home) & mask) >= ((next - hole) & mask)) {
            map->entries[hole] = map->entries[next];
            hole = next;
        }
    }
    map->entries[hole].value = 0;
    map->count--;
    return value;
}

void vp_map_free(vp_map *map) {
    free(map->entries);
    *map = (vp_map){0};
}
