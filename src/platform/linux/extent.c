#include "platform/extent.h"

#include <link.h>
#include <sys/auxv.h>

#include "base/compiler.h"

static int visit(struct dl_phdr_info *module, size_t size, void *data) {
    (void)size;
    vp_extent *wanted = data, found = {UINTPTR_MAX, 0, module->dlpi_name};
    for (int i = 0; i < module->dlpi_phnum; i++) {
        const ElfW(Phdr) *part = &module->dlpi_phdr[i];
        if (part->p_type == PT_LOAD) {
            found.low = VP_MIN(found.low, module->dlpi_addr + part->p_vaddr);
            found.high = VP_MAX(found.high, module->dlpi_addr + part->p_vaddr + part->p_memsz);
        }
    }
    if (wanted->low < found.low || wanted->low >= found.high)
        return 0;
    if (!found.path[0])
        found.path = (const char *)getauxval(AT_EXECFN);
    *wanted = found;
    return 1;
}

vp_extent vp_extent_around(uintptr_t address) {
    vp_extent extent = {address, address, ""};
    dl_iterate_phdr(visit, &extent);
    return extent;
}
