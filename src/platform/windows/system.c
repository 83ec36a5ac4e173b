#include "platform/system.h"

#include "platform/vm_lock.h"
#include "platform/windows/win32.h"

uint64_t vp_monotonic_ns(void) {
    LARGE_INTEGER now, rate;
    QueryPerformanceCounter(&now);
    QueryPerformanceFrequency(&rate);
    return (uint64_t)(now.QuadPart / rate.QuadPart) * VP_SECOND +
           (uint64_t)(now.QuadPart % rate.QuadPart) * VP_SECOND / (uint64_t)rate.QuadPart;
}

/* Handlers run on threads of their own. */
void vp_signals_hold(vp_signal_mask *before) {
    (void)before;
}

void vp_signals_release(const vp_signal_mask *before) {
    (void)before;
}

uint64_t vp_unix_ns(void) {
    const uint64_t seconds_from_1601_to_1970 = 11644473600;
    FILETIME now;
    GetSystemTimePreciseAsFileTime(&now);
    return vp_file_time_ns(now) - seconds_from_1601_to_1970 * VP_SECOND;
}

void vp_wait_on(atomic_uint *word, unsigned expected, uint64_t timeout_ns) {
    WaitOnAddress((void *)word, &expected, sizeof expected, vp_milliseconds(timeout_ns));
}

void vp_wake_all(atomic_uint *word) {
    WakeByAddressAll((void *)word);
}

void *vp_pages_map(size_t size) {
    return VirtualAlloc(NULL, size, MEM_RESERVE | MEM_COMMIT, PAGE_READWRITE);
}

void vp_pages_unmap(void *pages, size_t size) {
    (void)size;
    if (pages)
        VirtualFree(pages, 0, MEM_RELEASE);
}

bool vp_address_space_is_limited(void) {
    return false;
}

static SRWLOCK vm_lock = SRWLOCK_INIT;

void vp_vm_lock(void) {
    AcquireSRWLockExclusive(&vm_lock);
}

bool vp_vm_try_lock(void) {
    return TryAcquireSRWLockExclusive(&vm_lock);
}

void vp_vm_unlock(void) {
    ReleaseSRWLockExclusive(&vm_lock);
}
