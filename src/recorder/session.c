#include "recorder/session.h"

#include <errno.h>
#include <string.h>

#include "platform/system.h"
#include "recorder/caveats.h"
#include "recorder/heap.h"
#include "recorder/hooks.h"
#include "recorder/interpreters.h"
#include "recorder/read_section.h"
#include "recorder/recorder.h"
#include "recorder/vms.h"

vp_lock vp_session_lock;
vp_session_state vp_session;

static unsigned hook_users;
vp_lock vp_loader_lock;
static bool fork_holds_loader_lock;

void vp_session_retain_hooks(void) {
    hook_users++;
    vp_lock_take(&vp_loader_lock);
    vp_hooks_install();
    vp_lock_release(&vp_loader_lock);
}

void vp_session_release_hooks(void) {
    vp_lock_take(&vp_loader_lock);
    if (!--hook_users)
        vp_hooks_remove();
    vp_lock_release(&vp_loader_lock);
}

void vp_follow_loader(void) {
    /* Whoever has the lock is doing just this, or has called the program from under it. */
    if (!vp_lock_within(&vp_loader_lock, 0))
        return;
    vp_modules_refresh();
    if (vmprof_is_enabled())
        vp_hooks_install();
    vp_lock_release(&vp_loader_lock);
}

/* A program that is short of address space gets less room for threads, messages and walks. */
static vp_shared_capacity choose_capacity(void) {
    return vp_address_space_is_limited()
               ? (vp_shared_capacity){1024, VP_LARGEST_RING_HALF / 2}
               : (vp_shared_capacity){VP_MAX_THREADS, VP_LARGEST_RING_HALF};
}

/* A walk takes a few microseconds in each millisecond, so even a hundred busy threads seldom need
 * more than this many at once. */
static unsigned walk_count(vp_shared_capacity capacity) {
    return capacity.threads < VP_MAX_THREADS ? 2 : 4;
}

static size_t recorder_size(vp_shared_capacity capacity) {
    return sizeof(vp_recorder_state) + capacity.threads * sizeof(vp_thread_slot) +
           walk_count(capacity) * sizeof(vp_walk);
}

static bool map_recorder(vp_shared shared, vp_error *error) {
    vp_recorder = vp_pages_map(recorder_size(shared.capacity));
    if (!vp_recorder)
        return vp_fail_memory(error);
    vp_recorder->flags = vp_session.settings.flags;
    vp_recorder->shared = shared;
    vp_recorder->sender.ring = shared.ring;
    vp_recorder->sender.first_code = VP_FIRST_DESCRIBED_CODE;
    vp_recorder->threads.capacity = shared.capacity.threads;
    vp_recorder->threads.slots = (vp_thread_slot *)(vp_recorder + 1);
    vp_recorder->walk_count = walk_count(shared.capacity);
    vp_recorder->walks = (vp_walk *)(vp_recorder->threads.slots + shared.capacity.threads);
    shared.header->label_table = (uintptr_t)&vmprof_label_table_;
    atomic_store(&shared.header->paused, atomic_load(&vp_pauses) != 0);
    return true;
}

static vp_shared unmap_recorder(void) {
    vp_shared shared = vp_recorder->shared;
    vp_pages_unmap(vp_recorder, recorder_size(shared.capacity));
    vp_recorder = NULL;
    return shared;
}

static void unmap_shared(vp_shared shared) {
    vp_pages_unmap(shared.header, vp_shared_size(shared.capacity));
}

bool vp_begin_sampling(uint64_t starter_tid, uintptr_t starter_handle, vp_error *error) {
    unsigned flags = vp_session.settings.flags;
    if (!vp_clocks_begin(vp_period_ns(&vp_session.settings), flags & VP_PERF_IS_ALLOWED,
                         &vp_recorder->clock, error))
        return false;
    vp_read_sections_open();
    vp_send_caveats();
    vp_announce_walkers();
    if (!(flags & VP_ATTACHED)) {
        uint64_t cpu_ns = vp_thread_cpu_ns(starter_tid);
        vp_thread_slot *starter = vp_threads_add(starter_tid, starter_handle, cpu_ns);
        if (starter && flags & VMPROF_REAL_TIME && !(flags & VMPROF_NO_WAITS)) {
            atomic_store(&starter->watched, true);
            vp_thread_announce(starter, cpu_ns);
        }
    }
    if (!(flags & VP_SINGLE_THREADED))
        vp_threads_discover(true);
    return true;
}

void vp_end_sampling(void) {
    vp_read_sections_close();
    atomic_store(&vp_wait_period_ns, 0);
    for (vp_thread_slot *thread = NULL; (thread = vp_threads_next(thread));)
        vp_clock_stop(&thread->clock);
}

static void enter_program(void) {
    vp_session.ended_unasked = false;
    vp_note_standard_error();
    vp_session_retain_hooks();
    vp_modules_refresh();
    vp_hooks_watch_this_thread();
    vp_vms_begin();
}

static void leave_program(void) {
    atomic_store(&vp_recording_process, 0);
    vp_heap_end();
    vp_vms_end();
    vp_clocks_end();
    vp_session_release_hooks();
}

static bool open_recording(vp_error *error) {
    vp_shared_capacity capacity = choose_capacity();
    void *memory = vp_session.collection->map(&vp_session.settings, capacity, error);
    if (!memory)
        return false;
    vp_shared shared = vp_shared_at(memory, capacity);
    shared.header->pid = vp_process_id();
    shared.header->parent_pid = vp_parent_process_id();
    shared.header->start_ns = vp_monotonic_ns();
    shared.header->start_cpu_ns = vp_process_cpu_ns();
    bool started =
        map_recorder(shared, error) && vp_session.collection->start(&vp_session.settings, error);
    vp_session.settings.flags &= ~(unsigned)VP_SINGLE_THREADED;
    if (started) {
        atomic_store(&vp_recording_process, shared.header->pid);
        vp_heap_begin(NULL);
        return true;
    }
    if (vp_recorder)
        unmap_recorder();
    unmap_shared(shared);
    return false;
}

bool vp_session_start(vp_error *error) {
    enter_program();
    if (open_recording(error))
        return true;
    leave_program();
    return false;
}

static void note_ending(vp_ending ending, int code) {
    vp_shared_header *header = vp_recorder->shared.header;
    atomic_store(&header->end_ns, vp_monotonic_ns());
    atomic_store(&header->end_cpu_ns, vp_process_cpu_ns());
    atomic_store(&header->asking_tid, vp_thread_id());
    atomic_store(&header->code, code);
    atomic_store(&header->ending, ending);
}

bool vp_session_stop(vp_ending ending, bool waits, vp_error *error) {
    note_ending(ending, 0);
    bool written = vp_session.collection->stop(waits, error);
    unmap_shared(unmap_recorder());
    leave_program();
    return written;
}

vp_handover vp_session_hand_over(void) {
    vp_end_sampling();
    unsigned described = atomic_load(&vp_recorder->sender.described);
    vp_handover handover = {unmap_recorder(), described, vp_heap_end()};
    leave_program();
    return handover;
}

bool vp_session_take_over(const vp_handover *handover, vp_error *error) {
    enter_program();
    if (!map_recorder(handover->shared, error)) {
        leave_program();
        return false;
    }
    atomic_store(&vp_recorder->sender.described, handover->described);
    atomic_store(&vp_recording_process, vp_process_id());
    return true;
}

bool vp_ask_collector(uint64_t timeout_ns) {
    /* A collector that cannot be woken may be out of reach and not gone. It then answers at its
     * next pass, and those are never this far apart. */
    const uint64_t pass_ns = 400 * VP_MILLISECOND;
    vp_shared_header *header = vp_recorder->shared.header;
    unsigned request = atomic_fetch_add(&header->asked, 1) + 1, seen;
    uint64_t start_ns = vp_monotonic_ns(), reached_ns = start_ns;
    while ((int)((seen = atomic_load(&header->answered)) - request) < 0) {
        uint64_t now = vp_monotonic_ns();
        if (now - start_ns >= timeout_ns || now - reached_ns >= pass_ns)
            return false;
        if (vp_session.collection->wake())
            reached_ns = now;
        vp_wait_on(&header->answered, seen, pass_ns / 4);
    }
    return true;
}

void vp_on_ending(vp_ending ending, int code) {
    int saved_errno = errno;
    if (vp_is_recording_process() && vp_lock_within(&vp_session_lock, VP_PATIENCE_NS)) {
        if (vp_is_recording_process()) {
            if (ending != VP_ENDING_NONE && ending != VP_ENDING_EXEC)
                vp_heap_freeze();
            note_ending(ending, code);
            vp_session.collection->flush(ending);
        }
        vp_lock_release(&vp_session_lock);
    }
    errno = saved_errno;
}

void vp_before_fork(void) {
    vp_lock_take(&vp_session_lock);
    /* If it is not had in time, its holder is itself waiting for the loader, and holds nothing. */
    fork_holds_loader_lock = vp_lock_within(&vp_loader_lock, VP_SECOND);
    vp_lock_take(&vp_labels_lock);
    if (vp_is_recording_process())
        atomic_fetch_add(&vp_recorder->shared.header->forking, 1);
}

void vp_after_fork_in_parent(void) {
    vp_lock_release(&vp_labels_lock);
    if (fork_holds_loader_lock)
        vp_lock_release(&vp_loader_lock);
    vp_lock_release(&vp_session_lock);
}

static void record_child(void) {
    vp_error ignored;
    vp_shared parents = unmap_recorder();
    vp_settings *settings = &vp_session.settings;
    bool joins = vp_can_be_joined(settings) && !atomic_load(&vp_session.cannot_join);
    settings->mode = VP_OPEN_JOIN;
    settings->flags = (settings->flags & ~(unsigned)VP_OWNS_COLLECTOR) | VP_SINGLE_THREADED;
    if (!joins || !open_recording(&ignored))
        leave_program();
    if (vp_session.collection->close_inherited)
        vp_session.collection->close_inherited();
    /* Until now, a collector whose other processes had all ended has waited for this one. */
    atomic_fetch_sub(&parents.header->forking, 1);
    unmap_shared(parents);
}

void vp_after_fork_in_child(void) {
    int saved_errno = errno;
    vp_lock_release(&vp_labels_lock);
    vp_lock_release(&vp_loader_lock);
    vp_read_sections_reset();
    atomic_store(&vp_wait_period_ns, 0);
    if (vmprof_is_enabled())
        record_child();
    vp_lock_release(&vp_session_lock);
    errno = saved_errno;
}
