/* Runs in the signal handler. */
#include "recorder/lock.h"

#include "platform/system.h"

enum { FREE, HELD, WANTED };

bool vp_lock_within(vp_lock *lock, uint64_t timeout_ns) {
    unsigned seen = FREE;
    if (atomic_compare_exchange_strong(lock, &seen, HELD))
        return true;
    uint64_t start = vp_monotonic_ns();
    while (atomic_exchange(lock, WANTED) != FREE) {
        uint64_t waited = vp_monotonic_ns() - start;
        if (waited >= timeout_ns)
            return false;
        vp_wait_on(lock, WANTED, VP_MIN(timeout_ns - waited, VP_SECOND));
    }
    return true;
}

void vp_lock_take(vp_lock *lock) {
    vp_lock_within(lock, UINT64_MAX);
}

void vp_lock_release(vp_lock *lock) {
    if (atomic_exchange(lock, FREE) == WANTED)
        vp_wake_all(lock);
}
