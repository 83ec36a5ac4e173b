/* Keeps one copy of each byte string, and numbers them from 1. A zeroed table is empty. */
#pragma once

#include "base/array.h"
#include "base/map.h"

typedef struct {
    size_t size;
    char bytes[]; /* followed by a NUL */
} vp_interned;

typedef struct {
    vp_map by_hash;
    VP_ARRAY(vp_interned *) strings;
} vp_intern;

/* The string's number, or 0 when memory ran out. A new string gets `vp_intern_count() + 1`. */
uint32_t vp_intern_add(vp_intern *table, const void *bytes, size_t size);
/* 0 if it is not there. */
uint32_t vp_intern_find(const vp_intern *table, const void *bytes, size_t size);
/* The table's own copy, which lives as long as the table; NULL when memory ran out. */
const char *vp_intern_text(vp_intern *table, const char *text);
void vp_intern_free(vp_intern *table);

static inline uint32_t vp_intern_count(const vp_intern *table) {
    return (uint32_t)table->strings.count;
}

static inline const vp_interned *vp_intern_get(const vp_intern *table, uint32_t number) {
    return table->strings.items[number - 1];
}
