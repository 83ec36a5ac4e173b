/* Carries messages from any thread to the collector, in order and without a lock.
 *
 * It has two halves. Writers fill one from its start, while the collector reads the other. So it
 * can be large, and yet a calm program only ever touches its first few pages.
 *
 * A writer can die in the middle of a message, and its program can write over the ring. So a
 * message counts only once it is committed, with a checksum. */
#pragma once

#include <stdatomic.h>
#include <stddef.h>
#include <stdint.h>

/* Each message begins with this, and is padded to a multiple of its size. */
typedef struct {
    _Atomic uint32_t size;
    _Atomic uint32_t commit; /* 0 until it is whole; then its checksum, over a byte for its kind */
} vp_message;

#define VP_SECOND_HALF (1U << 31)

/* Each party has a copy of its own, which the other cannot change. */
typedef struct {
    _Atomic uint32_t *next; /* the offset of the free space, with VP_SECOND_HALF in that half */
    uint8_t *bytes;
    uint32_t half_size;
} vp_ring;

/* All safe in a signal handler. */

static inline vp_message *vp_ring_at(const vp_ring *ring, uint32_t place) {
    return (vp_message *)(ring->bytes + (place & VP_SECOND_HALF ? ring->half_size : 0) +
                          (place & ~VP_SECOND_HALF));
}

/* Zeroed room for a message, which must then be committed; NULL if there is none. */
void *vp_ring_reserve(const vp_ring *ring, size_t size);
/* `size` is as it was reserved, and `kind` is from 1 to 255. */
void vp_ring_commit(void *message, size_t size, unsigned kind);
/* What the `commit` of a sound message is. */
uint32_t vp_ring_seal(const void *message, size_t size, unsigned kind);
