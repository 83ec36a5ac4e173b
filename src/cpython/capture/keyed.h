/* Records of one size, found by a key that is not 0. A zeroed table is empty. For the collector. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct {
    void *records; /* in order of addition; they move when one is added */
    uint64_t *keys;
    uint32_t *slots; /* a record's place plus one */
    size_t count, capacity;
} vp_keyed;

/* The record's place, or -1. */
ptrdiff_t vp_keyed_find(const vp_keyed *table, uint64_t key);
/* Adds a zeroed record under a new key. NULL when memory ran out. */
void *vp_keyed_add(vp_keyed *table, uint64_t key, size_t record_size);
void vp_keyed_empty(vp_keyed *table);
void vp_keyed_free(vp_keyed *table);
