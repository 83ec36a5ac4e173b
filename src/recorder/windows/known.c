#include "recorder/windows/known.h"

#include <intrin.h>
#include <stdlib.h>
#include <winternl.h>

#include "platform/system.h"
#include "platform/threads.h"
#include "recorder/hooks.h"
#include "recorder/windows/own_thread.h"

enum {
    ACCESS = THREAD_QUERY_INFORMATION | THREAD_SUSPEND_RESUME | THREAD_GET_CONTEXT | SYNCHRONIZE,
    BASIC_INFORMATION = 0,
    START_ADDRESS = 9,
};

typedef NTSTATUS NTAPI next_thread_function(HANDLE process, HANDLE previous, ACCESS_MASK access,
                                            ULONG attributes, ULONG flags, HANDLE *next);
typedef HRESULT WINAPI description_function(HANDLE thread, wchar_t **description);

static next_thread_function *next_thread;
static description_function *describe_thread;
static DWORD main_tid;
static double ns_per_cycle; /* 0 where the system counts none, as Wine does not */

static SRWLOCK lock = SRWLOCK_INIT;
static vp_map known;
static atomic_bool is_open;
static atomic_bool incomplete; /* a thread may have begun without the core hearing of it */

/* The two clocks at one moment: the best of a few tries, since any of them can be preempted. */
static uint64_t read_cycles_and_time(uint64_t *ns) {
    uint64_t cycles = 0, shortest = UINT64_MAX;
    for (int tries = 0; tries < 4; tries++) {
        uint64_t before = __rdtsc(), now = vp_monotonic_ns(), taken = __rdtsc() - before;
        if (taken < shortest) {
            shortest = taken;
            cycles = before + taken / 2;
            *ns = now;
        }
    }
    return cycles;
}

static void measure_cycle(void) {
    uint64_t first_ns = 0, last_ns = 0, first = read_cycles_and_time(&first_ns), last;
    do
        last = read_cycles_and_time(&last_ns);
    while (last_ns - first_ns < 300 * VP_MICROSECOND);
    ns_per_cycle = (double)(last_ns - first_ns) / (double)(last - first);
}

void vp_known_prepare(void) {
    next_thread = (next_thread_function *)vp_system_function(L"ntdll.dll", "NtGetNextThread");
    describe_thread =
        (description_function *)vp_system_function(L"kernelbase.dll", "GetThreadDescription");
    HANDLE first;
    if (next_thread && !next_thread(GetCurrentProcess(), NULL, ACCESS, 0, 0, &first)) {
        main_tid = GetThreadId(first);
        CloseHandle(first);
    }
    ULONG64 cycles = 0;
    if (QueryThreadCycleTime(GetCurrentThread(), &cycles) && cycles)
        measure_cycle();
    vp_hold_prepare();
    vp_sleep_prepare();
}

uint64_t vp_main_thread_id(void) {
    return main_tid;
}

bool vp_known_counts_cycles(void) {
    return ns_per_cycle > 0;
}

uint64_t vp_known_step_ns(void) {
    return vp_known_counts_cycles() ? 0 : 10 * VP_MILLISECOND;
}

uint64_t vp_raw_cpu_ns(HANDLE thread) {
    ULONG64 cycles;
    FILETIME start, end, kernel, user;
    if (vp_known_counts_cycles())
        return QueryThreadCycleTime(thread, &cycles) ? (uint64_t)((double)cycles * ns_per_cycle)
                                                     : 0;
    return GetThreadTimes(thread, &start, &end, &kernel, &user)
               ? vp_file_time_ns(kernel) + vp_file_time_ns(user)
               : 0;
}

uint64_t vp_known_read_cpu(vp_known_thread *thread) {
    uint64_t raw_ns = vp_raw_cpu_ns(thread->handle);
    uint64_t grown_ns = raw_ns - VP_MIN(thread->raw_ns, raw_ns);
    thread->raw_ns += grown_ns;
    if (grown_ns <= thread->excused_ns) {
        thread->excused_ns -= grown_ns;
    } else {
        thread->excused_ns = 0;
        thread->cpu_ns += grown_ns;
        thread->moved_ns = vp_monotonic_ns();
    }
    return thread->cpu_ns;
}

vp_map *vp_known_lock(void) {
    AcquireSRWLockExclusive(&lock);
    return &known;
}

void vp_known_unlock(void) {
    ReleaseSRWLockExclusive(&lock);
}

static vp_known_thread *find(uint64_t tid) {
    return (vp_known_thread *)(uintptr_t)vp_map_get(&known, tid);
}

static bool is_ours(HANDLE thread) {
    LPTHREAD_START_ROUTINE start = NULL;
    NtQueryInformationThread(thread, (THREADINFOCLASS)START_ADDRESS, (void *)&start, sizeof start,
                             NULL);
    return start == vp_own_thread_main;
}

vp_known_thread *vp_known_get(uint64_t tid) {
    vp_known_thread *thread = find(tid);
    HANDLE handle = thread || !atomic_load(&is_open) ? NULL : OpenThread(ACCESS, FALSE, (DWORD)tid);
    if (!handle)
        return thread;
    struct {
        NTSTATUS status;
        const NT_TIB *block;
        ULONG_PTR process, rest[3];
    } facts = {0};
    NtQueryInformationThread(handle, (THREADINFOCLASS)BASIC_INFORMATION, &facts, sizeof facts,
                             NULL);
    /* One that has no block yet will tell of its start, and may turn out to be ours. */
    if (facts.block && facts.process == GetCurrentProcessId() && !is_ours(handle) &&
        (thread = malloc(sizeof *thread)) && vp_map_put(&known, tid, (uintptr_t)thread)) {
        uint64_t now = vp_monotonic_ns();
        *thread = (vp_known_thread){(DWORD)tid,  handle,          facts.block,
                                    .cpu_ns = 1, .moved_ns = now, .polled_ns = now};
        return thread;
    }
    free(thread);
    CloseHandle(handle);
    return NULL;
}

static void release(vp_known_thread *thread) {
    if (thread)
        CloseHandle(thread->handle);
    free(thread);
}

void vp_known_forget(uint64_t tid) {
    release((vp_known_thread *)(uintptr_t)vp_map_remove(&known, tid));
}

void vp_known_open(void) {
    atomic_store(&is_open, true);
    atomic_store(&incomplete, true);
}

void vp_known_close(void) {
    vp_known_lock();
    atomic_store(&is_open, false);
    for (size_t i = 0; i < known.capacity; i++)
        release((vp_known_thread *)(uintptr_t)known.entries[i].value);
    vp_map_free(&known);
    vp_known_unlock();
}

/* A thread is given to the core by whichever finds it first: itself, or a listing. */
static bool claim(uint64_t tid) {
    vp_known_lock();
    bool claimed = !find(tid) && vp_known_get(tid);
    vp_known_unlock();
    return claimed;
}

void vp_known_thread_starts(void) {
    DWORD tid = GetCurrentThreadId();
    vp_hold_spare(tid, false);
    if (!atomic_load(&is_open) || !claim(tid))
        return;
    vp_on_thread_start();
    vp_known_lock();
    const vp_known_thread *thread = find(tid);
    if (thread && !thread->clock) {
        vp_known_forget(tid);
        atomic_store(&incomplete, true);
    }
    vp_known_unlock();
}

void vp_known_thread_ends(void) {
    vp_hold_spare(GetCurrentThreadId(), true);
    if (atomic_load(&is_open) && !is_ours(GetCurrentThread()))
        vp_on_thread_end();
}

/* Every thread tells of its start, so the system is asked only while one may have been missed. */
size_t vp_threads_count(void) {
    size_t count = vp_known_lock()->count;
    vp_known_unlock();
    return count + 1 + atomic_load(&incomplete);
}

void vp_threads_list(void (*found)(uint64_t tid, void *context), void *context) {
    if (!atomic_exchange(&incomplete, false) || !next_thread)
        return;
    for (HANDLE thread = NULL, next;; thread = next) {
        NTSTATUS status = next_thread(GetCurrentProcess(), thread, ACCESS, 0, 0, &next);
        if (thread)
            CloseHandle(thread);
        if (status)
            return;
        DWORD tid = GetThreadId(next);
        if (WaitForSingleObject(next, 0) == WAIT_TIMEOUT && claim(tid))
            found(tid, context);
    }
}

uint64_t vp_thread_cpu_ns(uint64_t tid) {
    const vp_known_thread *held = vp_held_thread();
    if (held)
        return held->tid == tid ? held->cpu_ns : 0;
    vp_known_lock();
    vp_known_thread *thread = vp_known_get(tid);
    uint64_t cpu_ns = 0;
    if (thread && WaitForSingleObject(thread->handle, 0) == WAIT_TIMEOUT)
        cpu_ns = vp_known_read_cpu(thread);
    else if (!thread && tid == GetCurrentThreadId())
        cpu_ns = vp_raw_cpu_ns(GetCurrentThread()) + 1;
    else if (thread && !thread->clock)
        vp_known_forget(tid);
    vp_known_unlock();
    return cpu_ns;
}

uint64_t vp_thread_delay_ns(uint64_t tid) {
    vp_known_lock();
    const vp_known_thread *thread = find(tid);
    int64_t delay_ns = thread ? thread->delay_ns : 0;
    vp_known_unlock();
    return (uint64_t)VP_MAX(delay_ns, 0);
}

static void read_name(HANDLE thread, char name[VP_THREAD_NAME_SIZE]) {
    wchar_t *wide;
    name[0] = 0;
    if (!describe_thread || FAILED(describe_thread(thread, &wide)))
        return;
    size_t length = wcslen(wide);
    for (length = VP_MIN(length, VP_THREAD_NAME_SIZE); length && !name[0]; length--) {
        wide[length] = 0;
        vp_narrow(name, VP_THREAD_NAME_SIZE, wide);
    }
    LocalFree(wide);
}

void vp_own_thread_name(char name[VP_THREAD_NAME_SIZE]) {
    read_name(GetCurrentThread(), name);
}

void vp_thread_name(uint64_t tid, char name[VP_THREAD_NAME_SIZE]) {
    vp_known_lock();
    const vp_known_thread *thread = find(tid);
    read_name(thread ? thread->handle : NULL, name);
    vp_known_unlock();
}
