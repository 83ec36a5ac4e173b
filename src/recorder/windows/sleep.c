/* Runs while a thread is suspended. */
/* Looks at threads that sleep. Their CPU time is too coarse to show that they slept on, so they are
 * held for as long as they are read. */
#include "platform/threads.h"
#include "recorder/windows/known.h"
#include "walk/native/registers.h"

typedef LONG NTAPI query_function(HANDLE semaphore, int kind, void *facts, ULONG size, ULONG *used);
static query_function *query_semaphore;

void vp_sleep_prepare(void) {
    query_semaphore = (query_function *)vp_system_function(L"ntdll.dll", "NtQuerySemaphore");
}

static bool could_be_lock(uintptr_t value, const vp_memory_reader *memory, uint32_t system_module) {
    vp_place place;
    return value % sizeof(void *) == 0 && (value < memory->low || value >= memory->high) &&
           value - (uintptr_t)vp_current_block() >= 2 * (uintptr_t)VP_PAGE &&
           !(vp_modules_find(value, &place) && place.module == system_module) &&
           vp_memory_probe(value);
}

/* The system does not say which lock a thread waits for. But ntdll needs it again on waking, and so
 * keeps it in a register that calls preserve: one that its caller had something else in. */
static uintptr_t find_lock(const CONTEXT *context, vp_memory_reader *memory) {
    vp_cursor cursor, outermost;
    vp_place ntdll, place;
    vp_cursor_from_signal(&cursor, context);
    if (!vp_modules_find(cursor.pc, &ntdll))
        return context->Rsp;
    do
        outermost = cursor;
    while (vp_unwind_step(&cursor, memory, &place) == VP_STEP_CALLER &&
           vp_modules_find(cursor.pc, &place) && place.module == ntdll.module);
    for (unsigned number = 0; number < VP_RA; number++) {
        uintptr_t inside, outside;
        if (number != VP_SP && vp_register_get(&outermost, memory, number, &inside) &&
            vp_register_get(&cursor, memory, number, &outside) && inside != outside &&
            could_be_lock(inside, memory, ntdll.module))
            return inside;
    }
    return context->Rsp; /* some lock, but nobody's that is known */
}

/* A semaphore counts as a lock: CPython's are made of them. The system call's first arguments are
 * still in their registers, if the system has kept those. */
static uintptr_t find_lock_or_semaphore(const vp_held *held) {
    const CONTEXT *context = &held->context;
    vp_stack_extent stack = {0};
    vp_stack_prove(&stack, context->Rsp);
    vp_memory_reader memory = {stack.low, stack.high};
    if (held->where == VP_IN_LOCK_WAIT)
        return find_lock(context, &memory);
    uintptr_t handle = held->where == VP_IN_WAIT_FOR_HANDLE ? context->Rcx : 0;
    if (held->where == VP_IN_WAIT_FOR_HANDLES && context->Rdx - stack.low < stack.high - stack.low)
        vp_read_word(&memory, context->Rdx, &handle);
    LONG counts[2];
    return handle && handle <= INT32_MAX && query_semaphore &&
                   !query_semaphore((HANDLE)handle, 0, counts, sizeof counts, NULL)
               ? handle
               : 0;
}

static void release(void) {
    vp_hold_release();
    vp_known_unlock();
}

bool vp_thread_sleeps(uint64_t tid, vp_sleep *sleep) {
    vp_known_lock();
    vp_known_thread *thread = vp_known_get(tid);
    const vp_held *held = thread && !thread->running ? vp_hold(thread) : NULL;
    if (!held) {
        vp_known_unlock();
        return false;
    }
    if (held->where == VP_IN_PROGRAM) {
        release();
        return false;
    }
    const CONTEXT *context = &held->context;
    *sleep = (vp_sleep){.pc = context->Rip,
                        .sp = context->Rsp,
                        .futex = find_lock_or_semaphore(held),
                        .context = context,
                        .release = release};
    return true;
}
