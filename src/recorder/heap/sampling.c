#include "recorder/heap/sampling.h"

#include <errno.h>

#include "recorder/heap/free_lists.h"
#include "recorder/heap/python.h"
#include "recorder/hooks.h"
#include "recorder/read_section.h"
#include "recorder/recorder.h"
#include "recorder/session.h"
#include "recorder/vms.h"
#include "walk/lua/lua.h"

VMPROF_THREAD_LOCAL_ int64_t vp_heap_countdown;
static VMPROF_THREAD_LOCAL_ uint64_t random_state; /* 0 until the thread's first block */
atomic_bool vp_heap_is_on;

/* ---- Choosing blocks ---- */

static uint64_t random_below(uint64_t limit) {
    return vp_hash(vp_hash(random_state += 0x9e3779b97f4a7c15ULL)) % limit;
}

/* No small block can span two samples, so its chance is exactly its share of the mean interval.
 * The spread is wide enough that samples cannot keep step with a loop. */
static int64_t next_interval(void) {
    return (int64_t)(VP_HEAP_INTERVAL / 2 + random_below(VP_HEAP_INTERVAL + 1));
}

/* A thread begins as if it had been counting for a while, so its first bytes are as likely to be
 * sampled as any others. */
static void start_counting(void) {
    random_state = vp_hash(vp_monotonic_ns()) ^ (uintptr_t)&random_state;
    vp_heap_countdown = -(int64_t)random_below(16 * (uint64_t)VP_HEAP_INTERVAL);
    while (vp_heap_countdown < 0)
        vp_heap_countdown += next_interval();
}

/* A place that allocates, told apart without a walk of the stack. Most bytes are allocated where
 * they are soon freed again. So the longer a site goes without holding much, the less often it is
 * sampled, and the more its samples weigh. Amounts are in units of the shortest interval. */
typedef struct {
    atomic_int held, most_held;
    atomic_uint samples; /* a count that falls whenever it holds much, or more than ever */
} site;

/* A live block's tag is its site, and the logarithm of its weight. */
enum { WEIGHTS = 8, SITES = VP_BLOCK_TAGS / WEIGHTS };
static site sites[SITES];

/* The first half of the sites is divided among the classes of Python's free lists. */
enum { SITES_IN_CLASS = SITES / 2 / VP_FREE_LIST_CLASSES };
static atomic_int live_in_class[VP_FREE_LIST_CLASSES];

static atomic_int *live_in_class_of(unsigned number) {
    return &live_in_class[number < SITES / 2 ? number / SITES_IN_CLASS : 0];
}

static unsigned site_number(size_t size, unsigned list_class, uintptr_t caller) {
    uintptr_t place = vp_python_instruction();
    uint64_t size_class = place && size < VP_LARGE_BLOCK ? 0 : (uint64_t)__builtin_clzll(size);
    if (!place) /* Calls that come by different ways mostly differ in depth. */
        place = vp_hash((uintptr_t)__builtin_frame_address(0)) + caller;
    unsigned hash = (unsigned)vp_hash(vp_hash(place) + size_class);
    return list_class ? list_class * SITES_IN_CLASS + hash % SITES_IN_CLASS
                      : SITES / 2 + hash % (SITES / 2);
}

enum { SAMPLES_AT_FULL_RATE = 16, MOST_DOUBLINGS = 4 };

/* Only the first 8 MiB that a site holds can come from longer intervals, and only the first 4 from
 * the longest. Threads may race here, which changes an interval but never biases a sample. */
static uint64_t interval_at(site *at) {
    int held = atomic_load(&at->held);
    unsigned samples = atomic_load(&at->samples), doublings = 0;
    unsigned most = held < 16 ? MOST_DOUBLINGS : held < 32 ? 2 : 0;
    if (!most || held > atomic_load(&at->most_held))
        atomic_store(&at->samples, samples /= 4);
    if (held > atomic_load(&at->most_held))
        atomic_store(&at->most_held, held);
    while (doublings < most && samples >= (unsigned)SAMPLES_AT_FULL_RATE << doublings)
        doublings++;
    return (uint64_t)VP_HEAP_INTERVAL << doublings;
}

static unsigned tag_of(unsigned number, uint64_t weight) {
    unsigned logarithm = 63 - (unsigned)__builtin_clzll(weight / VP_HEAP_INTERVAL);
    return number * WEIGHTS + VP_MIN(logarithm, WEIGHTS - 1U);
}

static void count_sample(unsigned tag) {
    site *at = &sites[tag / WEIGHTS];
    atomic_fetch_add(&at->held, 1 << tag % WEIGHTS);
    atomic_fetch_add(live_in_class_of(tag / WEIGHTS), 1);
    if (atomic_load(&at->samples) < SAMPLES_AT_FULL_RATE << MOST_DOUBLINGS)
        atomic_fetch_add(&at->samples, 1);
}

static void count_free(unsigned tag) {
    atomic_fetch_sub(&sites[tag / WEIGHTS].held, 1 << tag % WEIGHTS);
    atomic_fetch_sub(live_in_class_of(tag / WEIGHTS), 1);
}

/* ---- Sending ---- */

static atomic_bool collector_is_stuck;

void vp_make_room(void) {
    const uint64_t patience_ns = VP_SECOND;
    const vp_ring *ring = &vp_recorder->sender.ring;
    if ((atomic_load(ring->next) & ~VP_SECOND_HALF) < ring->half_size / 4 * 3)
        atomic_store_explicit(&collector_is_stuck, false, memory_order_relaxed);
    else if (!atomic_load(&collector_is_stuck) && !vp_thread_is_ours(vp_thread_id()) &&
             !vp_ask_collector(patience_ns))
        atomic_store(&collector_is_stuck, true);
}

static void send_event(vp_message_kind kind, vp_heap_event_message message) {
    vp_make_room();
    message.time_ns = message.time_ns ? message.time_ns : vp_monotonic_ns();
    if (!vp_send(&vp_recorder->sender.ring, kind, &message, sizeof message))
        atomic_fetch_add(&vp_recorder->shared.header->heap.dropped_frees, 1);
}

void vp_send_heap_event(vp_message_kind kind, vp_heap_event_message message) {
    vp_read_section section;
    if (!vp_read_section_enter(&section))
        return;
    send_event(kind, message);
    vp_read_section_leave(&section);
}

/* Those who have the walks may have lost their CPU to us. */
static vp_walk *await_walk(void) {
    enum { MOST_TRIES = 200 };
    static atomic_uint never;
    vp_walk *walk;
    for (int tries = 0; !(walk = vp_borrow_walk()) && tries < MOST_TRIES; tries++)
        vp_wait_on(&never, 0, 50 * VP_MICROSECOND);
    return walk;
}

static void step_to_caller(vp_cursor *cursor, uintptr_t caller) {
    enum { MOST_OWN_FRAMES = 6 };
    vp_cursor next = *cursor;
    vp_place place;
    for (int i = 0; i < MOST_OWN_FRAMES && next.pc != caller; i++)
        if (vp_unwind_step(&next, &VP_TRUSTING_READER, &place) != VP_STEP_CALLER)
            return;
    if (next.pc == caller)
        *cursor = next;
}

/* A block whose stack cannot be read still counts. */
static bool send_block(vp_block_message block, const vp_walk *walk) {
    size_t size = sizeof block + (walk ? vp_walk_depth(walk) : 1) * sizeof(vp_raw_frame);
    vp_block_message *message = vp_ring_reserve(&vp_recorder->sender.ring, size);
    if (!message)
        return false;
    message->frames[0] = vp_raw(VP_RAW_NATIVE, 0, VP_MARK_UNKNOWN);
    block.depth = walk ? vp_walk_merge(walk, message->frames) : 1;
    block.labels = walk ? walk->given.labels : 0;
    memcpy(&message->header + 1, &block.header + 1, sizeof block - sizeof block.header);
    vp_ring_commit(message, size, VP_MESSAGE_BLOCK);
    return true;
}

/* NULL if the stack cannot be read. Otherwise the walk has to be returned. */
static VP_NOINLINE vp_walk *walk_from(uintptr_t caller, uint64_t tid, bool at_safe_point) {
    /* A thread that a library's constructor began may have no slot yet. */
    vp_thread_slot newcomer = {.clock.tid = tid};
    vp_thread_slot *thread = vp_thread_with_id(tid);
    thread = thread ? thread : &newcomer;
    atomic_store(&thread->handle, vp_thread_handle());
    vp_cursor cursor;
    vp_cursor_from_here(&cursor);
    step_to_caller(&cursor, caller);
    vp_walk *walk = await_walk();
    if (!walk || vp_walk_own_thread(walk, thread, &cursor, !at_safe_point))
        return walk;
    vp_return_walk(walk);
    return NULL;
}

static bool walk_and_send(vp_block_message block, uintptr_t caller) {
    vp_place place;
    if (vp_modules_find(caller - 1, &place))
        block.module = place.module;
    if (vp_recorder->announce_module)
        vp_recorder->announce_module(block.module);
    vp_walk *walk = walk_from(caller, block.tid, block.kind == VP_BLOCK_REPORTED);
    bool sent = send_block(block, walk);
    if (walk)
        vp_return_walk(walk);
    return sent;
}

/* Lua gives no word before it tears a state down, but then it frees with no call under way. */
static bool may_be_teardown(uintptr_t caller) {
    const vp_lua *lua = caller ? (const vp_lua *)vp_walker_named(&vp_own_walkers, "lua") : NULL;
    if (!lua || !lua->is_alone || caller < lua->low || caller >= lua->high)
        return false;
    vp_walk *walk = walk_from(caller, vp_thread_id(), false);
    bool has_no_frames = walk && walk->buffer_count == 1;
    if (walk)
        vp_return_walk(walk);
    return has_no_frames;
}

static void remove_block(uintptr_t key, uintptr_t caller) {
    int tag = vp_blocks_remove(key);
    if (tag < 0)
        return;
    count_free((unsigned)tag);
    if (!(key & VP_MAPPING_KEY))
        send_event(may_be_teardown(caller) ? VP_MESSAGE_TEARDOWN : VP_MESSAGE_FREE,
                   (vp_heap_event_message){.address = key});
}

void vp_forget_key(uintptr_t key, uintptr_t caller) {
    if (!atomic_load(&vp_heap_is_on) || !vp_blocks_have(key))
        return;
    int saved_errno = errno;
    vp_read_section section;
    if (vp_read_section_enter(&section)) {
        remove_block(key, caller);
        vp_read_section_leave(&section);
    }
    errno = saved_errno;
}

vp_resizing vp_begin_resizing(const void *block) {
    vp_read_section section;
    if (!atomic_load(&vp_heap_is_on) || !vp_blocks_have((uintptr_t)block))
        return (vp_resizing){0};
    int saved_errno = errno, tag = -1;
    if (vp_read_section_enter(&section)) {
        tag = vp_blocks_remove((uintptr_t)block);
        vp_read_section_leave(&section);
    }
    errno = saved_errno;
    return (vp_resizing){tag < 0 ? 0 : vp_monotonic_ns(), (unsigned)tag};
}

void vp_end_resizing(const void *block, vp_resizing resizing, bool has_failed) {
    int saved_errno = errno;
    vp_read_section section;
    if (vp_read_section_enter(&section)) {
        if (!has_failed || !vp_blocks_add((uintptr_t)block, resizing.tag)) {
            count_free(resizing.tag);
            send_event(VP_MESSAGE_FREE, (vp_heap_event_message){.time_ns = resizing.time_ns,
                                                                .address = (uintptr_t)block});
        }
        vp_read_section_leave(&section);
    }
    errno = saved_errno;
}

static void take_sample(vp_block_message block, unsigned number, uintptr_t caller) {
    uintptr_t key = block.address | (block.kind >= VP_BLOCK_MAPPING ? VP_MAPPING_KEY : 0);
    block.tid = vp_thread_id();
    if (block.kind == VP_BLOCK_MALLOC && vp_is_in_python(caller))
        block.kind = VP_BLOCK_PYTHON;
    if (vp_thread_is_ours(block.tid) || atomic_load(&vp_pauses))
        return;
    remove_block(key, 0);
    vp_make_room();
    block.time_ns = vp_monotonic_ns();
    unsigned tag = tag_of(number, VP_MAX(block.size, block.interval));
    if (vp_blocks_add(key, tag) && walk_and_send(block, caller)) {
        count_sample(tag);
    } else {
        vp_blocks_remove(key);
        atomic_fetch_add(&vp_recorder->shared.header->heap.dropped_blocks, 1);
    }
}

void *vp_consider_block(void *block, size_t size, vp_block_kind kind, uintptr_t caller) {
    if (!block || vp_counting_is_suspended())
        return block;
    if (!random_state)
        start_counting();
    if (size < VP_LARGE_BLOCK) {
        vp_heap_countdown -= (int64_t)size;
        if (vp_heap_countdown >= 0)
            return block;
        vp_heap_countdown += next_interval();
    }
    if (!atomic_load(&vp_heap_is_on))
        return block;
    unsigned list_class = kind == VP_BLOCK_PYTHON ? vp_free_list_class(size) : 0;
    int live = atomic_load(&live_in_class[list_class]);
    if (list_class)
        vp_adjust_free_lists(list_class, (uint64_t)VP_MAX(live, 0));
    /* Either way, a block's chance comes to its size over the site's interval. */
    unsigned number = site_number(size, list_class, caller);
    uint64_t interval = interval_at(&sites[number]);
    if (random_below(interval) >= (size < VP_LARGE_BLOCK ? (size_t)VP_HEAP_INTERVAL : size))
        return block;
    int saved_errno = errno;
    vp_read_section section;
    if (vp_read_section_enter(&section)) {
        /* A VM's walker may allocate, though it should not. */
        int64_t countdown = vp_suspend_counting();
        take_sample((vp_block_message){.address = (uintptr_t)block,
                                       .size = size,
                                       .interval = (uint32_t)interval,
                                       .kind = kind},
                    number, caller);
        vp_resume_counting(countdown);
        vp_read_section_leave(&section);
    }
    errno = saved_errno;
    return block;
}

void vp_heap_sampling_reset(void) {
    memset(sites, 0, sizeof sites);
    memset(live_in_class, 0, sizeof live_in_class);
    atomic_store(&collector_is_stuck, false);
    start_counting();
}

void vmprof_allocated(const void *block, size_t size) {
    if (!vp_count_down(size, VP_LARGE_BLOCK - 1))
        vp_consider_block((void *)block, size, VP_BLOCK_REPORTED, VP_CALLER);
}

void vmprof_freed(const void *block) {
    vp_forget_block(block);
}
