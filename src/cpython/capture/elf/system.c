#include "cpython/capture/system.h"

#include <link.h>

static int note_segments(struct dl_phdr_info *module, size_t size, void *context) {
    (void)size;
    vp_segments *found = context;
    for (int i = 0, count = 0; count < VP_SEGMENTS; i++) {
        const ElfW(Phdr) *part = i < module->dlpi_phnum ? &module->dlpi_phdr[i] : NULL;
        if (part && part->p_type != PT_LOAD)
            continue;
        uintptr_t low = part ? module->dlpi_addr + part->p_vaddr : 0;
        vp_range segment = {low, part ? low + part->p_filesz : 0}, none = {0};
        found->readable[count] = part && part->p_flags & PF_R ? segment : none;
        found->writable[count] = part && part->p_flags & PF_W ? segment : none;
        found->executable[count++] = part && part->p_flags & PF_X ? segment : none;
    }
    return vp_ranges_hold(found->executable, (const void *)PyEval_EvalCode);
}

void vp_python_find_segments(vp_segments *segments) {
    dl_iterate_phdr(note_segments, segments);
}
