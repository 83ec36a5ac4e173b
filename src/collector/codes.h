/* The descriptions of a process's code objects, kept for as long as a sample may name them. */
#pragma once

#include "base/array.h"
#include "base/map.h"
#include "collector/target.h"

/* Starts zeroed. */
typedef struct {
    vp_map described;
    size_t bytes;
    VP_ARRAY(vmprof_code) retired;
    size_t ripe; /* how many of those were retired before the last sweep */
    uint64_t swept_ns;
    vp_map pins;
} vp_codes;

/* All of `info` is copied. `namer` may be NULL. */
void vp_codes_add(vp_codes *codes, vmprof_code code, vmprof_code_info info, vp_walker *namer);
void vp_codes_retire(vp_codes *codes, vmprof_code code);
/* Changes the count of those who need the code to stay, though it may be retired. */
void vp_codes_pin(vp_codes *codes, vmprof_code code, int change);
/* After each drain. What is retired stays for a while, since a sample may have been under way. */
void vp_codes_sweep(vp_codes *codes, uint64_t now_ns);
void vp_codes_free(vp_codes *codes);

/* Finds a described or registered code, and the line of a position in it. */
bool vp_codes_find(const vp_codes *codes, vp_target *target, vmprof_code code, uint32_t position,
                   vmprof_code_info *info, uint32_t *line);
