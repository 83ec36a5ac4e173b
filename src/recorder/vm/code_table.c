/* Runs in the signal handler. */
#include "recorder/vm/code_table.h"

_Atomic(vp_code_page *) vp_code_pages[VP_FIRST_DESCRIBED_CODE / VP_CODES_IN_PAGE];
atomic_uint vp_vm_readers;

vp_registered_code *vp_code_table_find(vmprof_code code) {
    if (code >= VP_FIRST_DESCRIBED_CODE)
        return NULL;
    vp_code_page *page = atomic_load(&vp_code_pages[code / VP_CODES_IN_PAGE]);
    return page ? atomic_load(&page->codes[code % VP_CODES_IN_PAGE]) : NULL;
}

bool vp_registry_get(vmprof_code code, vmprof_code_info *info) {
    const vp_registered_code *found = vp_code_table_find(code);
    if (!found)
        return false;
    *info = (vmprof_code_info){.kind = found->origin->kind,
                               .name = found->name,
                               .file = found->origin->file,
                               .line = found->line,
                               .line_table = found->name + found->name_size,
                               .line_table_size = found->line_table_size};
    return true;
}
