/* The set of sampled blocks that are live. It takes no lock. */
#pragma once

#include <stdatomic.h>

#include "recorder/heap.h"

/* A block is known by its address. A mapping may begin where a block does, so it has this added. */
#define VP_MAPPING_KEY ((uintptr_t)1 << 48)

enum { VP_BLOCK_TAGS = 1 << 15, VP_FILTER_SIZE = 1 << 18 };

/* Counts the keys by a few of their bits, so that nearly every free is dismissed with one load.
 * Neighbouring blocks share a cache line of it. */
extern __attribute__((visibility("hidden"))) atomic_uchar vp_block_filter[VP_FILTER_SIZE];

static inline atomic_uchar *vp_filter_count(uintptr_t key) {
    return &vp_block_filter[key / 256 % VP_FILTER_SIZE];
}

static inline bool vp_may_be_sampled(const void *block) {
    return atomic_load_explicit(vp_filter_count((uintptr_t)block), memory_order_relaxed);
}

/* Empties the set, or fills it with another's keys, tagged 0. False if there is no memory for it.
 */
bool vp_blocks_reset(const vp_block_table *inherited);
const vp_block_table *vp_blocks_table(void);
size_t vp_blocks_count(void);

bool vp_blocks_have(uintptr_t key);
/* These two need a read section. The first is false if there is no room. */
bool vp_blocks_add(uintptr_t key, unsigned tag);
/* Gives its tag, or -1 if it was not there. */
int vp_blocks_remove(uintptr_t key);
