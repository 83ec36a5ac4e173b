/* The code objects that VMs have registered, and when what they retire is freed. */
#pragma once

#include <stdatomic.h>

#include "vmprof.h"
#include "walk/frame.h"

/* Safe in a signal handler. A retired code, with its texts, stays until the second vp_vm_reclaim()
 * after it was retired. */
bool vp_registry_get(vmprof_code code, vmprof_code_info *info);
/* Registered and not retired. Needs the lock. */
bool vp_registry_is_live(vmprof_code code);

/* Neither of these waits for a lock, so the caller may hold any of its own. */

/* For the collector, once every handler that began before its previous call has been drained. */
void vp_vm_reclaim(void);
/* On before the first sample, and off after the last drain. */
void vp_vm_recording(bool on);

/* Calls `release`, under the lock, once nothing can be reading `object`. Needs the lock. */
void vp_vm_retire(void (*release)(void *object), void *object);
/* Counts those who read without the lock outside a sample. Nothing is freed meanwhile. */
extern atomic_uint vp_vm_readers;
