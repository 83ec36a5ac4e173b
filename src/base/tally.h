/* Sums by key. Running out of memory sets `*failed`: check once, at the end. */
#pragma once

#include "base/array.h"
#include "base/map.h"

typedef struct {
    uint64_t key, amount;
} vp_tally_entry;

typedef struct {
    bool *failed;
    VP_ARRAY(vp_tally_entry) entries; /* in order of first sight */
    vp_map places;
} vp_tally;

void vp_tally_add(vp_tally *tally, uint64_t key, uint64_t amount);
uint64_t vp_tally_get(const vp_tally *tally, uint64_t key);
/* A zeroed entry if there is none. */
vp_tally_entry vp_tally_largest(const vp_tally *tally);
/* Largest first. Afterwards only `entries` may be used. */
void vp_tally_sort(vp_tally *tally);
/* Leaves it empty, and fit for use. */
void vp_tally_free(vp_tally *tally);

/* For sorting by qsort, largest first. */
static inline int vp_descending(uint64_t first, uint64_t second) {
    return (first < second) - (first > second);
}
