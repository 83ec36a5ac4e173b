/* A lock that is free when zeroed, which is how the child of a fork frees it. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

typedef atomic_uint vp_lock;

/* Safe in a signal handler, though it may time out there. */
bool vp_lock_within(vp_lock *lock, uint64_t timeout_ns);
void vp_lock_take(vp_lock *lock);
void vp_lock_release(vp_lock *lock);
