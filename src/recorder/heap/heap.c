/* The beginning and the end of a heap profile. */
#include "recorder/heap.h"

#include <errno.h>

#include "platform/system.h"
#include "recorder/caveats.h"
#include "recorder/cpython.h"
#include "recorder/heap/malloc.h"
#include "recorder/heap/python.h"
#include "recorder/heap/sampling.h"
#include "recorder/read_section.h"
#include "recorder/recorder.h"
#include "recorder/session.h"

bool vp_heap_check_flags(unsigned flags, vp_error *error) {
    return !(flags & VMPROF_HEAP) || !(flags & VMPROF_CLASSIC) ||
           vp_fail(error, "the classic format cannot hold a heap profile: name a .vmprof file");
}

/* Only glibc has it. */
int __cxa_thread_atexit_impl(void (*function)(void *), void *argument, void *module) /* NOLINT */
    __attribute__((weak));

static void freeze_at_exit(void *unused) {
    (void)unused;
    vp_heap_freeze();
}

/* The program's static destructors and exit functions run before any that we could register. But a
 * return from main() first runs the destructors of that thread's own variables. */
static void watch_for_return_from_main(void) {
    static bool is_watching;
    if (is_watching || !__cxa_thread_atexit_impl || vp_thread_id() != vp_process_id())
        return;
    is_watching = true;
    __cxa_thread_atexit_impl(freeze_at_exit, NULL, &is_watching);
}

void vp_heap_begin(const vp_block_table *inherited) {
    vp_shared_header *header = vp_recorder->shared.header;
    atomic_store(&vp_heap_is_on, false);
    if (!(vp_session.settings.flags & VMPROF_HEAP))
        return;
    if (!vp_blocks_reset(inherited)) {
        atomic_fetch_add(&header->heap.dropped_blocks, 1);
        return;
    }
    if (!inherited)
        atomic_store(&header->heap.resident_bytes, vp_resident_bytes());
    vp_heap_sampling_reset();
    watch_for_return_from_main();
    /* A block must not be sampled before its free would be seen. */
    vp_hook_allocators(inherited != NULL);
    vp_hook_python();
    atomic_store(&vp_heap_is_on, true);
}

const vp_block_table *vp_heap_end(void) {
    atomic_store(&vp_heap_is_on, false);
    vp_unhook_python();
    vp_unhook_allocators();
    return vp_blocks_table();
}

void vp_heap_meet_cpython(vp_cpython *python, bool has_allocators) {
    if (vp_heap_python() || !vp_find_python_allocators(python, has_allocators))
        return;
    vp_lock_take(&vp_session_lock);
    if (atomic_load(&vp_heap_is_on))
        vp_hook_python();
    vp_lock_release(&vp_session_lock);
}

/* A smaller heap is not worth a moment of the program's time. */
enum { FEWEST_SAMPLES = 4 };

/* False if it was frozen already, or this is the child of a vfork. */
static bool freeze(void) {
    if (!vp_is_recording_process() || !atomic_exchange(&vp_heap_is_on, false))
        return false;
    vp_send_heap_event(VP_MESSAGE_HEAP_END, (vp_heap_event_message){0});
    /* The collector has a last look at what is resident, before the teardown begins. */
    vp_read_section section;
    if ((vp_has_mapped() || vp_blocks_count() >= FEWEST_SAMPLES) &&
        vp_read_section_enter(&section)) {
        vp_ask_collector(VP_SECOND);
        vp_read_section_leave(&section);
    }
    return true;
}

void vp_heap_freeze(void) {
    int saved_errno = errno;
    freeze();
    errno = saved_errno;
}

void vp_heap_freeze_with_holders(void) {
    /* A service that was attached to has work waiting. */
    uint64_t limit_ns = vp_session.settings.flags & VP_ATTACHED ? VP_SECOND / 4 : VP_SECOND;
    uintptr_t state = atomic_load(&vp_heap_is_on) ? vp_python_thread_state() : 0;
    if (freeze() && state && vp_blocks_count() >= FEWEST_SAMPLES)
        vp_send_holders(vp_heap_python(), state, limit_ns);
}

/* The workers of multiprocessing end with os._exit(). Python's other calls of it lack the GIL. */
void vp_heap_before_exit(uintptr_t caller) {
    if (vp_is_in_python(caller))
        vp_heap_freeze_with_holders();
}

enum { NOT_ASKED, ASKED, UNDER_WAY };
static atomic_uint request;

static int answer_request(void *unused) {
    (void)unused;
    unsigned asked = ASKED;
    if (atomic_compare_exchange_strong(&request, &asked, UNDER_WAY)) {
        vp_heap_freeze_with_holders();
        atomic_store(&request, NOT_ASKED);
        vp_wake_all(&request);
    }
    return 0;
}

void vp_heap_ask_for_holders(void) {
    const uint64_t patience_ns = 1500 * VP_MILLISECOND;
    vp_cpython *python = vp_heap_python();
    if (!atomic_load(&vp_heap_is_on) || !python || !vp_cpython_is_loaded(python))
        return;
    int (*add_pending_call)(int (*)(void *), void *) =
        (int (*)(int (*)(void *), void *))vp_cpython_function(python, "Py_AddPendingCall");
    atomic_store(&request, ASKED);
    uint64_t start_ns = vp_monotonic_ns();
    bool is_pending = !add_pending_call(answer_request, NULL);
    for (unsigned seen; is_pending && (seen = atomic_load(&request)) != NOT_ASKED &&
                        vp_monotonic_ns() - start_ns < patience_ns;)
        vp_wait_on(&request, seen, patience_ns / 16);
    if (atomic_exchange(&request, NOT_ASKED) == ASKED)
        vp_send_caveat_now("What keeps objects alive is not known, since Python's main thread was "
                           "asleep when the recording ended.");
}
