#include "recorder/threads.h"

#include <string.h>

#include "base/map.h"
#include "platform/door.h"
#include "platform/system.h"
#include "recorder/hooks.h"
#include "recorder/read_section.h"
#include "recorder/recording.h"
#include "recorder/result.h"

static uint32_t number_of(const vp_thread_slot *thread) {
    return (uint32_t)(thread - vp_shared->threads.slots);
}

vp_thread_slot *vp_threads_next(vp_thread_slot *previous) {
    vp_thread_table *table = &vp_shared->threads;
    vp_thread_slot *next = NULL;
    for (uint32_t number = previous ? number_of(previous) + 1 : 0;
         !next && number < atomic_load(&table->used); number++)
        next = vp_thread_at(table, number);
    return next;
}

static _Atomic uint16_t *likely_slot(uintptr_t handle) {
    return &vp_shared->threads.likely[vp_hash(handle) % VP_MAX_THREADS];
}

static bool has_handle(vp_thread_slot *thread, uintptr_t handle) {
    return atomic_load(&thread->handle) == handle && !atomic_load(&thread->ended);
}

vp_thread_slot *vp_thread_with_handle(uintptr_t handle) {
    vp_thread_slot *thread = vp_thread_at(&vp_shared->threads, atomic_load(likely_slot(handle)));
    if (thread && has_handle(thread, handle))
        return thread;
    for (thread = NULL; (thread = vp_threads_next(thread)) && !has_handle(thread, handle);) {
    }
    if (thread)
        atomic_store(likely_slot(handle), (uint16_t)number_of(thread));
    return thread;
}

static vp_thread_slot *claim_slot(void) {
    vp_thread_table *table = &vp_shared->threads;
    for (uint32_t number = 0; number < VP_MAX_THREADS; number++) {
        unsigned char phase = atomic_load_explicit(&table->phases[number], memory_order_relaxed);
        if (phase != VP_SLOT_FREE ||
            !atomic_compare_exchange_strong(&table->phases[number], &phase, VP_SLOT_CLAIMED))
            continue;
        unsigned used = atomic_load(&table->used);
        while (used <= number && !atomic_compare_exchange_weak(&table->used, &used, number + 1)) {
        }
        return memset(&table->slots[number], 0, sizeof table->slots[number]);
    }
    return NULL;
}

vp_thread_slot *vp_threads_add(uint64_t tid, uintptr_t handle, uint64_t from_ns) {
    vp_thread_slot *thread = claim_slot();
    if (!thread)
        return NULL;
    thread->tid = tid;
    atomic_store(&thread->handle, handle);
    atomic_store(likely_slot(handle), (uint16_t)number_of(thread));
    atomic_store(&thread->watched, !(vp_shared->flags & (VMPROF_NO_WAITS | VMPROF_REAL_TIME)));
    thread->notes.seen_ns = thread->notes.ran_ns = vp_monotonic_ns();
    thread->notes.cpu_ns = from_ns;
    /* Without a clock it still has a slot, and its time is counted as lost. One that has ended
     * meanwhile was not refused anything. */
    if (!vp_clock_start(&thread->clock, tid, number_of(thread), from_ns) && vp_thread_cpu_ns(tid))
        atomic_store(&vp_shared->clock_refused, true);
    atomic_store(&vp_shared->threads.phases[number_of(thread)], VP_SLOT_LIVE);
    return thread;
}

void vp_thread_settle(vp_thread_slot *thread, uint64_t cpu_ns) {
    vp_count_lost(VP_LOST_UNSAMPLED, atomic_exchange(&thread->deferred_ns, 0));
    uint64_t read_ns = atomic_exchange(&thread->clock.read_ns, cpu_ns);
    uint64_t unsampled_ns = cpu_ns > read_ns ? cpu_ns - read_ns : 0;
    if (unsampled_ns > vp_longest_gap_ns())
        vp_count_lost(VP_LOST_UNSAMPLED, unsampled_ns);
    else
        atomic_fetch_add(&vp_shared->short_lives_ns, unsampled_ns);
}

void vp_threads_remove(vp_thread_slot *thread) {
    vp_clock_stop(&thread->clock);
    atomic_store(&vp_shared->threads.phases[number_of(thread)], VP_SLOT_FREE);
}

static void note_listed(uint64_t tid, void *listed) {
    vp_map_put(listed, tid, true);
}

void vp_threads_discover(bool first) {
    size_t known = 1 + (vp_door_thread() != 0);
    for (vp_thread_slot *thread = NULL; (thread = vp_threads_next(thread));)
        known += !thread->notes.gone;
    if (vp_threads_count() <= known)
        return;
    vp_map listed = {0};
    vp_threads_list(note_listed, &listed);
    /* A listed thread that will announce itself has either done so, or is still starting. */
    if (first || !vp_thread_is_starting()) {
        vp_map_remove(&listed, vp_thread_id());
        vp_map_remove(&listed, vp_door_thread());
        for (vp_thread_slot *thread = NULL; (thread = vp_threads_next(thread));)
            vp_map_remove(&listed, thread->tid);
        for (size_t i = 0; i < listed.capacity; i++) {
            uint64_t tid = listed.entries[i].key;
            uint64_t cpu_ns = listed.entries[i].value ? vp_thread_cpu_ns(tid) : 0;
            if (cpu_ns && vp_threads_add(tid, vp_thread_handle_of(tid), cpu_ns) && !first)
                vp_count_lost(VP_LOST_UNSAMPLED, cpu_ns);
        }
    }
    vp_map_free(&listed);
}

void vp_on_thread_start(void) {
    vp_read_section pass;
    if (!vp_read_section_enter(&pass))
        return;
    vp_threads_add(vp_thread_id(), vp_thread_handle(), 0);
    vp_read_section_leave(&pass);
}

static bool any_thread_goes_on(void) {
    if (vp_thread_is_starting())
        return true;
    vp_thread_slot *thread = NULL;
    while ((thread = vp_threads_next(thread)) && atomic_load(&thread->ended)) {
    }
    return thread;
}

void vp_on_thread_end(void) {
    vp_read_section pass;
    if (!vp_read_section_enter(&pass))
        return;
    vp_thread_slot *own = vp_thread_with_handle(vp_thread_handle());
    if (own) {
        vp_own_thread_name(own->last_name);
        atomic_store(&own->ended, true);
        vp_thread_settle(own, vp_thread_cpu_ns(own->tid));
    }
    bool last = own && !any_thread_goes_on();
    vp_read_section_leave(&pass);
    /* The process ends with its last thread, which must not be the collector. */
    if (last)
        vp_on_need_to_be_alone();
}

static int count_watched(void) {
    int count = 0;
    for (vp_thread_slot *thread = NULL; (thread = vp_threads_next(thread));)
        count += atomic_load(&thread->watched) && !atomic_load(&thread->ended);
    return count;
}

static bool may_yet_be_found(uintptr_t handle) {
    vp_read_section pass;
    if (!vp_read_section_enter(&pass))
        return false;
    bool unknown = vp_shared->clock.unannounced && !vp_thread_with_handle(handle);
    vp_read_section_leave(&pass);
    return unknown;
}

int vmprof_watch_thread(uintptr_t handle, bool watch) {
    handle = handle ? handle : vp_thread_handle();
    atomic_uint never = 0;
    for (unsigned tries = 0; tries < 200 && may_yet_be_found(handle); tries++)
        vp_wait_on(&never, 0, 5 * VP_MILLISECOND);
    vp_read_section pass;
    if (!vp_read_section_enter(&pass))
        return vp_refuse(VMPROF_WRONG_STATE, "vmprof is not enabled");
    vp_thread_slot *thread = vp_thread_with_handle(handle);
    int result;
    if (!thread)
        result = vp_refuse(VMPROF_INVALID, "there is no such thread");
    else if (atomic_exchange(&thread->watched, watch) == watch)
        result = vp_refuse(VMPROF_INVALID, "the thread is %s watched", watch ? "already" : "not");
    else
        result = count_watched();
    vp_read_section_leave(&pass);
    return result;
}
