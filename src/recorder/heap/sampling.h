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

/* Makes the call with the thread's counting suspended, and gives its block. */
#define VP_UNCOUNTED(call)                                                                         \
    __extension__({                                                                                \
        int64_t countdown = vp_suspend_counting();                                                 \
        void *result = call;                                                                       \
        vp_resume_counting(countdown);                                                             \
        result;                                                                                    \
    })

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

/* A sampled block is out of the table while realloc() has it, since another thread may be given its
 * address. It goes back if that fails. Otherwise it was freed at `time_ns`. */
typedef struct {
    uint64_t time_ns; /* 0 if it was not sampled */
    unsigned tag;
} vp_resizing;

vp_resizing vp_begin_resizing(const void *block);
void vp_end_resizing(const void *block, vp_resizing resizing, bool has_failed);

/* As VP_UNCOUNTED(), for a call that gives the block another size. */
#define VP_RESIZED(block, size, call)                                                              \
    __extension__({                                                                                \
        vp_resizing resizing =                                                                     \
            vp_may_be_sampled(block) ? vp_begin_resizing(block) : (vp_resizing){0};                \
        void *resized = VP_UNCOUNTED(call);                                                        \
        if (resizing.time_ns)                                                                      \
            vp_end_resizing(block, resizing, !resized && (size));                                  \
        resized;                                                                                   \
    })

/* Starts again, as in a forked child. */
void vp_heap_sampling_reset(void);

/* In a read section: waits for the collector if the ring is nearly full, as after a burst. */
void vp_make_room(void);
/* Takes a read section, and gives `message` the time if it has none. */
void vp_send_heap_event(vp_message_kind kind, vp_heap_event_message message);
