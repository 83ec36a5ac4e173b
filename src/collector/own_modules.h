/* What a collector on a thread learns of the JITs and extension modules of its own process. It
 * keeps none of the program's descriptors. Only Linux has this. */
#pragma once

#include "collector/target.h"

typedef struct vp_own_modules vp_own_modules;

/* NULL if there is none to be had. Only the last function takes that. */
vp_own_modules *vp_own_modules_new(vp_shared shared);
/* Gives an extension's function its Python name, and looks for a JIT in its module. */
void vp_own_modules_examine(vp_own_modules *self, uint32_t module, vp_symbol *symbol);
/* These two are as in vp_target_methods. */
vp_perf_answer vp_own_modules_find_generated(vp_own_modules *self, uint64_t address,
                                             vp_perf_moment moment, vp_perf_symbol *symbol);
void vp_own_modules_locate_generated(vp_own_modules *self, vmprof_code_info *info,
                                     char file[VMPROF_MAX_TEXT]);
void vp_own_modules_free(vp_own_modules *self);
