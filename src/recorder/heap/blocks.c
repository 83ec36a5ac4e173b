/* Each key has one bucket in each of several levels, and takes the first that has room. Each level
 * is larger than the last, so the memory that is touched grows with the live samples, and nothing
 * ever has to move. */
#include "recorder/heap/blocks.h"

#include <limits.h>

#include "platform/system.h"

enum { BUCKET_SLOTS = 8, FIRST_LEVEL_SLOTS = 1 << 12, GROWTH = 8, TAG_SHIFT = 49 };
#define KEY_BITS (2 * VP_MAPPING_KEY - 1)

struct vp_block_table {
    _Atomic uint64_t *slots; /* 0, or a key and its tag */
    size_t capacity;
    atomic_size_t used; /* the slots of the levels that have had a key */
    atomic_size_t count;
};

atomic_uchar vp_block_filter[VP_FILTER_SIZE];
/* Its memory is never unmapped, since a hook may be running at any time. */
static vp_block_table table;

static _Atomic uint64_t *bucket_of(uintptr_t key, size_t level_start, size_t level_size) {
    return &table.slots[level_start + vp_hash(key) * BUCKET_SLOTS % level_size];
}

static _Atomic uint64_t *find(uintptr_t key) {
    size_t used = atomic_load(&table.used);
    key &= KEY_BITS;
    for (size_t start = 0, size = FIRST_LEVEL_SLOTS; key && start < used;
         start += size, size *= GROWTH) {
        _Atomic uint64_t *bucket = bucket_of(key, start, size);
        for (int i = 0; i < BUCKET_SLOTS; i++)
            if ((atomic_load_explicit(&bucket[i], memory_order_relaxed) & KEY_BITS) == key)
                return &bucket[i];
    }
    return NULL;
}

/* A count that has reached its limit stays there. */
static void change_filter(uintptr_t key, int change) {
    atomic_uchar *count = vp_filter_count(key);
    unsigned char seen = atomic_load(count);
    while (seen != UCHAR_MAX &&
           !atomic_compare_exchange_weak(count, &seen, (unsigned char)(seen + change))) {
    }
    atomic_fetch_add(&table.count, (size_t)change);
}

bool vp_blocks_have(uintptr_t key) {
    return find(key);
}

bool vp_blocks_add(uintptr_t key, unsigned tag) {
    key &= KEY_BITS;
    for (size_t start = 0, size = FIRST_LEVEL_SLOTS; start < table.capacity;
         start += size, size *= GROWTH) {
        size_t used = atomic_load(&table.used);
        while (used <= start && !atomic_compare_exchange_weak(&table.used, &used, start + size)) {
        }
        _Atomic uint64_t *bucket = bucket_of(key, start, size);
        for (int i = 0; i < BUCKET_SLOTS; i++) {
            uint64_t empty = 0;
            if (!atomic_load_explicit(&bucket[i], memory_order_relaxed) &&
                atomic_compare_exchange_strong(&bucket[i], &empty,
                                               key | (uint64_t)tag << TAG_SHIFT)) {
                change_filter(key, 1);
                return true;
            }
        }
    }
    return false;
}

int vp_blocks_remove(uintptr_t key) {
    _Atomic uint64_t *slot = find(key);
    uint64_t entry = slot ? atomic_load(slot) : 0;
    if (!slot || (entry ^ key) & KEY_BITS || !atomic_compare_exchange_strong(slot, &entry, 0))
        return -1;
    change_filter(key, -1);
    return (int)(entry >> TAG_SHIFT);
}

/* Four levels have room for the samples of some 300 GiB of small blocks, and two for 4 GiB. */
static bool map_table(void) {
    size_t capacity = 0, size = FIRST_LEVEL_SLOTS;
    for (int levels = vp_address_space_is_limited() ? 2 : 4; levels--; size *= GROWTH)
        capacity += size;
    table.slots = vp_pages_map(capacity * sizeof *table.slots);
    table.capacity = table.slots ? capacity : 0;
    return table.slots;
}

bool vp_blocks_reset(const vp_block_table *inherited) {
    if (!table.slots && !map_table())
        return false;
    /* Only the pages that hold a key are written to, since a forked child has to copy each. */
    for (size_t i = atomic_exchange(&table.used, 0); i--;) {
        uint64_t entry = atomic_load(&table.slots[i]);
        if (entry) {
            atomic_store(&table.slots[i], 0);
            atomic_store(vp_filter_count(entry), 0);
        }
    }
    atomic_store(&table.count, 0);
    for (size_t i = 0; inherited && i < atomic_load(&inherited->used); i++) {
        uint64_t entry = atomic_load(&inherited->slots[i]);
        if (entry)
            vp_blocks_add(entry, 0);
    }
    return true;
}

const vp_block_table *vp_blocks_table(void) {
    return &table;
}

size_t vp_blocks_count(void) {
    return atomic_load(&table.count);
}
