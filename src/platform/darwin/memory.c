/* Runs in the signal handler. */
#include "platform/memory.h"

#include <mach/mach.h>

bool vp_memory_copy(void *into, uintptr_t address, size_t size) {
    vm_size_t copied = 0;
    return !vm_read_overwrite(mach_task_self(), address, size, (vm_address_t)into, &copied) &&
           copied == size;
}

bool vp_memory_probe(uintptr_t address) {
    char byte;
    return vp_memory_copy(&byte, address, sizeof byte);
}
