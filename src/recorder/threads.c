/* Runs in the signal handler. */
#include "recorder/threads.h"
#include "platform/system.h"

#include "recorder/recorder.h"

vp_thread_slot *vp_threads_next(vp_thread_slot *previous) {
    vp_thread_table *table = &vp_recorder->threads;
    vp_thread_slot *next = NULL;
    for (uint32_t number = previous ? previous->clock.token + 1 : 0;
         !next && number < atomic_load(&table->used); number++)
        next = vp_thread_at(table, number);
    return next;
}

static bool is_slot_of(uint32_t number, uint64_t tid) {
    vp_thread_table *table = &vp_recorder->threads;
    return atomic_load(&table->phases[number]) >= VP_SLOT_LIVE &&
           table->slots[number].clock.tid == tid;
}

/* Live or ended; VP_MAX_THREADS if there is none. */
static uint32_t find_slot(uint64_t tid) {
    vp_thread_table *table = &vp_recorder->threads;
    uint32_t likely = atomic_load(&table->likely[tid % VP_MAX_THREADS]);
    if (is_slot_of(likely, tid))
        return likely;
    for (uint32_t number = 0; number < atomic_load(&table->used); number++)
        if (is_slot_of(number, tid))
            return number;
    return VP_MAX_THREADS;
}

vp_thread_slot *vp_thread_with_id(uint64_t tid) {
    return vp_thread_at(&vp_recorder->threads, find_slot(tid));
}

static bool change_phase(uint32_t number, unsigned char from, unsigned char to) {
    return atomic_compare_exchange_strong(&vp_recorder->threads.phases[number], &from, to);
}

void vp_threads_reap(uint32_t number) {
    vp_thread_table *table = &vp_recorder->threads;
    unsigned char phase = number < table->capacity ? atomic_load(&table->phases[number]) : 0;
    if (phase < VP_SLOT_LIVE)
        return;
    uint64_t tid = table->slots[number].clock.tid;
    if (vp_thread_cpu_ns(tid) || !change_phase(number, phase, VP_SLOT_CLAIMED))
        return;
    /* Another thread may have reaped the slot and taken it meanwhile. */
    bool is_same = table->slots[number].clock.tid == tid;
    if (is_same)
        vp_clock_stop(&table->slots[number].clock);
    atomic_store(&table->phases[number], is_same ? VP_SLOT_FREE : phase);
}

static vp_thread_slot *claim_slot(void) {
    vp_thread_table *table = &vp_recorder->threads;
    for (uint32_t number = 0; number < table->capacity; number++) {
        atomic_uchar *phase = &table->phases[number];
        if (atomic_load_explicit(phase, memory_order_relaxed) == VP_SLOT_ENDED)
            vp_threads_reap(number);
        if (atomic_load_explicit(phase, memory_order_relaxed) != VP_SLOT_FREE ||
            !change_phase(number, VP_SLOT_FREE, VP_SLOT_CLAIMED))
            continue;
        unsigned used = atomic_load(&table->used);
        while (used <= number && !atomic_compare_exchange_weak(&table->used, &used, number + 1)) {
        }
        vp_thread_slot *thread = memset(&table->slots[number], 0, sizeof *thread);
        thread->clock.token = number;
        return thread;
    }
    return NULL;
}

void vp_thread_announce(vp_thread_slot *thread, uint64_t from_ns) {
    vp_thread_message message = {.tid = thread->clock.tid,
                                 .handle = atomic_load(&thread->handle),
                                 .time_ns = vp_monotonic_ns(),
                                 .from_cpu_ns = from_ns,
                                 .slot = thread->clock.token,
                                 .watched = atomic_load(&thread->watched)};
    vp_send(&vp_recorder->sender.ring, VP_MESSAGE_THREAD, &message, sizeof message);
}

vp_thread_slot *vp_threads_add(uint64_t tid, uintptr_t handle, uint64_t from_ns) {
    vp_thread_slot *thread = claim_slot();
    if (!thread)
        return NULL;
    uint32_t number = thread->clock.token;
    thread->clock.tid = tid;
    atomic_store(&thread->handle, handle);
    atomic_store(&thread->watched, !(vp_recorder->flags & (VMPROF_NO_WAITS | VMPROF_REAL_TIME)));
    atomic_store(&vp_recorder->threads.likely[tid % VP_MAX_THREADS], (uint16_t)number);
    vp_thread_announce(thread, from_ns);
    /* Without a clock it still has a slot, and its time is counted as lost. One that has ended
     * meanwhile was not refused anything. */
    if (!vp_clock_start(&thread->clock, tid, number, from_ns) && vp_thread_cpu_ns(tid))
        atomic_store(&vp_recorder->shared.header->clock_refused, true);
    atomic_store(&vp_recorder->threads.phases[number], VP_SLOT_LIVE);
    /* The clock's first signal may have come before the slot was live. */
    vp_clock_rearm(&thread->clock, true);
    return thread;
}

void vp_threads_adopt(uint64_t tid, bool began_before) {
    uint64_t cpu_ns = find_slot(tid) == VP_MAX_THREADS ? vp_thread_cpu_ns(tid) : 0;
    if (cpu_ns && vp_threads_add(tid, vp_thread_handle_of(tid), cpu_ns) && !began_before)
        vp_count_lost(VP_LOST_UNSAMPLED, cpu_ns);
}
