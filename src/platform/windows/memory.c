/* Runs while a thread is suspended. */
#include "platform/memory.h"

#include "platform/windows/win32.h"

/* A guard page is not touched, even by the kernel: a stack could not grow past it afterwards. */
bool vp_memory_probe(uintptr_t address) {
    MEMORY_BASIC_INFORMATION region;
    return VirtualQuery((const void *)address, &region, sizeof region) &&
           region.State == MEM_COMMIT &&
           !(region.Protect & (PAGE_GUARD | PAGE_NOACCESS | PAGE_EXECUTE));
}

bool vp_memory_copy(void *into, uintptr_t address, size_t size) {
    for (uintptr_t page = address - address % VP_PAGE; page < address + size; page += VP_PAGE)
        if (!vp_memory_probe(page))
            return false;
    return ReadProcessMemory(GetCurrentProcess(), (const void *)address, into, size, NULL);
}
