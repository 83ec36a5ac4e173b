/* A hash map from 64-bit keys to non-zero 64-bit values. A zeroed map is empty. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

typedef struct {
    uint64_t key, value; /* a value of 0 marks a free entry */
} vp_map_entry;

typedef struct {
    vp_map_entry *entries;
    size_t count, capacity;
} vp_map;

/* Safe in a signal handler. */
static inline uint64_t vp_hash(uint64_t key) {
    key = (key ^ (key >> 32)) * 0x9e3779b97f4a7c15ULL;
    return key ^ (key >> 29);
}

static inline uint64_t vp_hash_bytes(const void *bytes, size_t size) {
    uint64_t hash = size;
    for (size_t at = 0; at < size; at += sizeof hash) {
        uint64_t word = 0;
        if (size - at >= sizeof word)
            memcpy(&word, (const char *)bytes + at, sizeof word);
        else
            memcpy(&word, (const char *)bytes + at, size - at);
        hash = vp_hash(hash + word) + 1;
    }
    return hash;
}

static inline uint64_t vp_pair(uint32_t high, uint32_t low) {
    return (uint64_t)high << 32 | low;
}

/* 0 when the key is absent. */
uint64_t vp_map_get(const vp_map *map, uint64_t key);
/* False when memory ran out. */
bool vp_map_put(vp_map *map, uint64_t key, uint64_t value);
/* Returns the value that the key had. */
uint64_t vp_map_remove(vp_map *map, uint64_t key);
void vp_map_free(vp_map *map);
