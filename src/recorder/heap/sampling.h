/* What the hooks of every allocator share: which blocks are sampled, and what is sent of them. */
#pragma once

#include "recorder/heap/blocks.h"
#include "recorder/messages.h"

/* Each thread counts its bytes down, and the block that crosses zero is sampled. A block of this
 * size or more is always looked at, and is not counted. */
enum { VP_LARGE_BLOCK = VP_HEAP_INTERVAL / 2 };
extern __attribute__((visibility("hidden"))) VMPROF_THREAD_LOCAL_ int64_t vp_heap_countdown;

/* Blocks and frees are being recorded. */
extern atomic_bool vp_heap_is_on;

/* True if the block has been counted, and needs nothing more. */
static inline bool vp_count_down(size_t size, size_t largest) {
    int64_t left = vp_heap_countdown - (int64_t)size;
    if (__builtin_expect(size > largest || left < 0, 0))
        return false;
    vp_heap_countdown = left;
    return true;
}

/* One allocator is often built on another. So that a block counts once, the outer hook suspends
 * the thread's counting for the call, with a countdown that never ends. */
#define VP_SUSPENDED (INT64_MAX / 2)

static inline int64_t vp_suspend_counting(void) {
    int64_t countdown = vp_heap_countdown;
    vp_heap_countdown = VP_SUSPENDED;
    return countdown;
}

static inline void vp_resume_counting(int64_t countdown) {
    vp_heap_countdown = countdown;
}

static inline bool vp_counting_is_suspended(void) {
    return vp_heap_countdown > VP_SUSPENDED / 2;
}

/* Where the stack of a hook's sample begins. */
#define VP_CALLER ((uintptr_t)__builtin_return_address(0))

/* For a block that vp_count_down() has not dealt with. It gives `block` back, and keeps errno. */
void *vp_consider_block(void *block, size_t size, vp_block_kind kind, uintptr_t caller);
/* Comes before the free, since after it another thread may be given the address. `caller` may be 0.
 */
void vp_forget_key(uintptr_t key, uintptr_t caller);

static inline void vp_forget_block(const void *block) {
    if (__builtin_expect(vp_may_be_sampled(block), 0))
        vp_forget_key((uintptr_t)block, 0);
}

/* Starts again, as in a forked child. */
void vp_heap_sampling_reset(void);

/* In a read section: waits for the collector if the ring is nearly full, as after a burst. */
void vp_make_room(void);
/* Takes a read section. `message` lacks only its time. */
void vp_send_heap_event(vp_message_kind kind, vp_heap_event_message message);
