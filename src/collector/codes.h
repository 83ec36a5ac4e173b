/* The descriptions of code objects, kept by the collector for as long as a sample may name them. */
#pragma once

#include "base/array.h"
#include "base/map.h"
#include "recorder/ring.h"

/* Starts zeroed. */
typedef struct {
    vp_map described;
    VP_ARRAY(vmprof_code) retired;
    size_t ripe; /* how many of those were retired before the last sweep */
} vp_codes;

void vp_codes_add(vp_codes *codes, const vp_code_message *message);
void vp_codes_retire(vp_codes *codes, vmprof_code code);
/* After each drain. What is retired stays for one more, since a sample may have been under way. */
void vp_codes_sweep(vp_codes *codes);
void vp_codes_free(vp_codes *codes);

/* Finds a described or registered code, and the line of a position in it. */
bool vp_codes_find(const vp_codes *codes, vmprof_code code, uint32_t position,
                   vmprof_code_info *info, uint32_t *line);
