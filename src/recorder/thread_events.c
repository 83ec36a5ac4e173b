/* How threads come to be sampled and cease to be: by their own word, or by a listing. */
#include "recorder/hooks.h"
#include "recorder/read_section.h"
#include "recorder/recorder.h"
#include "recorder/result.h"

void vp_on_thread_start(void) {
    vp_read_section section;
    if (!vp_read_section_enter(&section))
        return;
    vp_threads_add(vp_thread_id(), vp_thread_handle(), 0);
    vp_read_section_leave(&section);
}

/* Disposes of the CPU time that the thread will now never be sampled for. */
static void settle(vp_thread_slot *thread) {
    vp_count_lost(VP_LOST_UNSAMPLED, atomic_exchange(&thread->deferred_ns, 0));
    uint64_t cpu_ns = vp_thread_cpu_ns(thread->clock.tid);
    uint64_t read_ns = atomic_exchange(&thread->clock.read_ns, cpu_ns);
    uint64_t unsampled_ns = cpu_ns - VP_MIN(read_ns, cpu_ns);
    /* Without a timer, its time in the kernel and before its perf clock had no chance of a sample.
     */
    if (vp_recorder->clock.is_fair && !atomic_load(&thread->clock.timer))
        vp_count_lost(VP_LOST_UNSAMPLED,
                      (uint64_t)VP_MAX((int64_t)unsampled_ns + thread->clock.owed_ns, 0));
    else if (unsampled_ns >
             vp_longest_gap_ns(vp_recorder->clock.period_ns, vp_recorder->clock.tick_ns))
        vp_count_lost(VP_LOST_UNSAMPLED, unsampled_ns);
    else if (!vp_recorder->clock.is_fair)
        atomic_fetch_add(&vp_recorder->shared.header->short_lives_ns, unsampled_ns);
}

void vp_on_thread_end(void) {
    vp_read_section section;
    if (!vp_read_section_enter(&section))
        return;
    vp_thread_slot *own = vp_thread_with_id(vp_thread_id());
    if (own) {
        vp_thread_end_message message = {.tid = own->clock.tid, .time_ns = vp_monotonic_ns()};
        vp_own_thread_name(message.name);
        settle(own);
        vp_clock_stop(&own->clock);
        message.cpu_ns = atomic_load(&own->clock.read_ns);
        vp_send(&vp_recorder->sender.ring, VP_MESSAGE_THREAD_END, &message, sizeof message);
        atomic_store(&vp_recorder->threads.phases[own->clock.token], VP_SLOT_ENDED);
    }
    bool last = own && !vp_thread_is_starting() && !vp_threads_next(NULL);
    vp_read_section_leave(&section);
    if (last)
        vp_on_last_thread_end();
}

/* A listed thread that will announce itself has either done so, or is still starting. */
static void adopt_listed(uint64_t tid, void *began_before) {
    if (!vp_thread_is_ours(tid) && (*(bool *)began_before || !vp_thread_is_starting()))
        vp_threads_adopt(tid, *(bool *)began_before);
}

void vp_threads_discover(bool began_before) {
    vp_thread_table *table = &vp_recorder->threads;
    size_t known = vp_own_thread_count();
    for (uint32_t number = 0; number < atomic_load(&table->used); number++) {
        if (atomic_load(&table->phases[number]) == VP_SLOT_ENDED)
            vp_threads_reap(number);
        known += atomic_load(&table->phases[number]) != VP_SLOT_FREE;
    }
    if (vp_threads_count() > known)
        vp_threads_list(adopt_listed, &began_before);
}

static vp_thread_slot *thread_with_handle(uintptr_t handle) {
    vp_thread_slot *thread = NULL;
    while ((thread = vp_threads_next(thread)) && atomic_load(&thread->handle) != handle) {
    }
    return thread;
}

static bool may_yet_be_found(uintptr_t handle) {
    vp_read_section section;
    if (!vp_read_section_enter(&section))
        return false;
    bool unknown = vp_recorder->clock.unannounced && !thread_with_handle(handle);
    vp_read_section_leave(&section);
    return unknown;
}

static int count_watched(void) {
    int count = 0;
    for (vp_thread_slot *thread = NULL; (thread = vp_threads_next(thread));)
        count += atomic_load(&thread->watched);
    return count;
}

int vmprof_watch_thread(uintptr_t handle, bool watch) {
    handle = handle ? handle : vp_thread_handle();
    atomic_uint never = 0;
    for (unsigned tries = 0; tries < 200 && may_yet_be_found(handle); tries++)
        vp_wait_on(&never, 0, 5 * VP_MILLISECOND);
    vp_read_section section;
    if (!vp_read_section_enter(&section))
        return vp_refuse(VMPROF_WRONG_STATE, "vmprof is not enabled");
    vp_thread_slot *thread = thread_with_handle(handle);
    int result;
    if (!thread) {
        result = vp_refuse(VMPROF_INVALID, "there is no such thread");
    } else if (atomic_exchange(&thread->watched, watch) == watch) {
        result = vp_refuse(VMPROF_INVALID, "the thread is %s watched", watch ? "already" : "not");
    } else {
        vp_thread_announce(thread, vp_thread_cpu_ns(thread->clock.tid));
        result = count_watched();
    }
    vp_read_section_leave(&section);
    return result;
}
