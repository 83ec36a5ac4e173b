/* Runs while a thread is suspended. */
/* Suspends a thread, and stands in for it until it is released. */
#include "recorder/windows/known.h"

#include "platform/memory.h"
#include "platform/threads.h"

/* Being suspended wakes a thread that sleeps, for no longer than this. */
#define WAKING_NS (50 * VP_MICROSECOND)

/* In the order of vp_whereabouts. */
static const char *const WAITS[] = {"NtWaitForAlertByThreadId", /* the wait of every lock */
                                    "NtWaitForSingleObject",          "NtWaitForMultipleObjects",
                                    "NtSignalAndWaitForSingleObject", "NtDelayExecution",
                                    "NtRemoveIoCompletion",           "NtRemoveIoCompletionEx",
                                    "NtWaitForWorkViaWorkerFactory",  "NtWaitForKeyedEvent"};
static uintptr_t waits[VP_COUNT(WAITS)];

static _Atomic DWORD holder;
static vp_known_thread *held_thread;
static vp_held held;
static bool refused;
static _Atomic DWORD spared[1024];

void vp_hold_prepare(void) {
    for (size_t i = 0; i < VP_COUNT(WAITS); i++)
        waits[i] = (uintptr_t)vp_system_function(L"ntdll.dll", WAITS[i]);
}

/* The system ends every other thread of a process that exits, and one that was just then holding
 * the exiting thread would leave it suspended for ever. */
void vp_hold_no_more(void) {
    vp_known_lock();
    refused = true;
    vp_known_unlock();
}

static _Atomic DWORD *place_among_spared(DWORD tid) {
    return &spared[tid / 4 % VP_COUNT(spared)];
}

void vp_hold_spare(DWORD tid, bool spare) {
    if (spare)
        atomic_store(place_among_spared(tid), tid);
    else
        atomic_compare_exchange_strong(place_among_spared(tid), &tid, 0);
}

/* A thread in the kernel is just past the `syscall` of a stub, and about to return. */
static vp_whereabouts locate(uintptr_t pc) {
    enum { STUB_SIZE = 32 };
    for (size_t i = 0; i < VP_COUNT(waits); i++)
        if (waits[i] && pc - waits[i] < STUB_SIZE && !memcmp((char *)pc - 2, "\x0f\x05", 2))
            return (vp_whereabouts)VP_MIN(VP_IN_LOCK_WAIT + i, VP_IN_OTHER_WAIT);
    /* Stubs are aligned, so these bytes are on the page that the thread is executing. */
    return pc % 16 == 4 && vp_memory_probe(pc) && !memcmp((char *)pc - 2, "\x0f\x05\xc3", 3)
               ? VP_IN_SYSTEM_CALL
               : VP_IN_PROGRAM;
}

const vp_held *vp_hold(vp_known_thread *thread) {
    if (refused || SuspendThread(thread->handle) == (DWORD)-1)
        return NULL;
    /* Suspending only asks. This waits until the thread has stopped. */
    held.context.ContextFlags = CONTEXT_CONTROL | CONTEXT_INTEGER;
    if (!GetThreadContext(thread->handle, &held.context) ||
        atomic_load(place_among_spared(thread->tid)) == thread->tid) {
        ResumeThread(thread->handle);
        return NULL;
    }
    held.where = locate(held.context.Rip);
    if (held.where != VP_IN_PROGRAM)
        thread->excused_ns = WAKING_NS;
    held_thread = thread;
    atomic_store(&holder, GetCurrentThreadId());
    return &held;
}

void vp_hold_release(void) {
    atomic_store(&holder, 0);
    ResumeThread(held_thread->handle);
}

vp_known_thread *vp_held_thread(void) {
    DWORD tid = atomic_load_explicit(&holder, memory_order_relaxed);
    return tid && tid == GetCurrentThreadId() ? held_thread : NULL;
}

const NT_TIB *vp_current_block(void) {
    const vp_known_thread *thread = vp_held_thread();
    return thread ? thread->block : (const NT_TIB *)NtCurrentTeb();
}

uint64_t vp_thread_id(void) {
    const vp_known_thread *thread = vp_held_thread();
    return thread ? thread->tid : GetCurrentThreadId();
}

uintptr_t vp_thread_handle(void) {
    return vp_thread_id();
}

uintptr_t vp_thread_handle_of(uint64_t tid) {
    return tid;
}

/* A switch of fibers changes the bounds one by one, so the system has the last word. */
void vp_stack_prove(vp_stack_extent *stack, uintptr_t sp) {
    const NT_TIB *block = vp_current_block();
    uintptr_t high = (uintptr_t)block->StackBase;
    if (high == stack->high && sp >= stack->low && sp < high)
        return;
    MEMORY_BASIC_INFORMATION region;
    bool proved = sp < high && VirtualQuery((const void *)sp, &region, sizeof region) &&
                  region.State == MEM_COMMIT && region.Protect == PAGE_READWRITE &&
                  (uintptr_t)region.BaseAddress + region.RegionSize >= high;
    *stack = proved ? (vp_stack_extent){(uintptr_t)region.BaseAddress, high} : (vp_stack_extent){0};
}
