/* Runs in the signal handler. */
#include "recorder/ring.h"

#include <string.h>

#include "base/map.h"

static uint32_t padded(size_t size) {
    return (uint32_t)((size + sizeof(vp_message) - 1) / sizeof(vp_message) * sizeof(vp_message));
}

void *vp_ring_reserve(const vp_ring *ring, size_t size) {
    uint32_t place = atomic_load(ring->next);
    do {
        if (place % sizeof(vp_message) ||
            (uint64_t)(place & ~VP_SECOND_HALF) + padded(size) > ring->half_size)
            return NULL;
    } while (!atomic_compare_exchange_weak(ring->next, &place, place + padded(size)));
    vp_message *message = vp_ring_at(ring, place);
    atomic_store_explicit(&message->size, padded(size), memory_order_relaxed);
    return message;
}

/* Fletcher's two sums take a cycle for each word, and one hash then mixes them. */
uint32_t vp_ring_seal(const void *message, size_t size, unsigned kind) {
    uint64_t sum = kind, sum_of_sums = 0;
    for (size_t at = sizeof(vp_message); at < size; at += sizeof sum) {
        uint64_t word;
        memcpy(&word, (const char *)message + at, sizeof word);
        sum += word;
        sum_of_sums += sum;
    }
    return (uint32_t)vp_hash(vp_hash(sum + size) ^ sum_of_sums) << 8 | kind;
}

void vp_ring_commit(void *message, size_t size, unsigned kind) {
    atomic_store_explicit(&((vp_message *)message)->commit,
                          vp_ring_seal(message, padded(size), kind), memory_order_release);
}
