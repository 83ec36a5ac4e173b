/* The loader knows no source lines, so no module has any here. */
#include "symbols/lines.h"

vp_lines *vp_lines_open(const vp_module *module, bool copy) {
    (void)module, (void)copy;
    return NULL;
}

void vp_lines_close(vp_lines *lines) {
    (void)lines;
}

size_t vp_lines_find(vp_lines *lines, uint32_t address, vp_source_frame frames[VP_MAX_INLINED]) {
    (void)lines, (void)address, (void)frames;
    return 0;
}
