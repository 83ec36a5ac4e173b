/* The VMs that have registered. */
#pragma once

#include <stdatomic.h>

#include "vmprof.h"

enum { VP_MAX_VMS = 16 };

/* Filled from the start, under the session's lock, and never emptied. The last is always NULL. */
extern _Atomic(const vmprof_vm *) vp_vms[VP_MAX_VMS + 1];

/* NULL after the last. Safe in a signal handler. */
static inline const vmprof_vm *vp_vm_at(unsigned index) {
    return atomic_load_explicit(&vp_vms[index], memory_order_acquire);
}

const vmprof_vm *vp_vm_named(const char *name);
/* Both need the session's lock. */
void vp_vms_begin(void);
void vp_vms_end(void);
