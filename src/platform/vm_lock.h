/* The lock that every change to the registry, the JIT map and the agents is made under. A fork
 * waits for it, so the child finds them whole. Not for a signal handler. */
#pragma once

#include <stdbool.h>

void vp_vm_lock(void);
bool vp_vm_try_lock(void);
void vp_vm_unlock(void);
