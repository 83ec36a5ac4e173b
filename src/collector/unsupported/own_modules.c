#include "collector/own_modules.h"

vp_own_modules *vp_own_modules_new(vp_shared shared) {
    (void)shared;
    return NULL;
}

void vp_own_modules_examine(vp_own_modules *self, uint32_t module, vp_symbol *symbol) {
    (void)self, (void)module, (void)symbol;
}

vp_perf_answer vp_own_modules_find_generated(vp_own_modules *self, uint64_t address,
                                             vp_perf_moment moment, vp_perf_symbol *symbol) {
    (void)self, (void)address, (void)moment, (void)symbol;
    return VP_PERF_MISSING;
}

void vp_own_modules_locate_generated(vp_own_modules *self, vmprof_code_info *info,
                                     char file[VMPROF_MAX_TEXT]) {
    (void)self, (void)info, (void)file;
}

void vp_own_modules_free(vp_own_modules *self) {
    (void)self;
}
