/* Totals of resident memory. They name no code: what runs while memory rises is often not what
 * holds it. */
#include "report/parts.h"

static vp_id process_that_grew_most(vp_summary *summary) {
    const vp_profile *profile = summary->profile;
    uint64_t *firsts = vp_summary_alloc(summary, profile->processes.count, sizeof *firsts);
    uint64_t most = 0;
    vp_id found = 0;
    for (size_t i = 0; firsts && i < profile->memory.count; i++) {
        vp_memory_use use = profile->memory.items[i];
        if (!firsts[use.process])
            firsts[use.process] = use.resident_bytes;
        if (!found || use.resident_bytes > firsts[use.process] + most) {
            most = use.resident_bytes - firsts[use.process];
            found = use.process;
        }
    }
    free(firsts);
    return found;
}

void vp_find_memory_growth(vp_summary *summary) {
    vp_memory_growth *growth = &summary->memory;
    *growth = (vp_memory_growth){process_that_grew_most(summary)};
    for (size_t i = 0; i < summary->profile->memory.count; i++) {
        vp_memory_use use = summary->profile->memory.items[i];
        if (use.process != growth->process)
            continue;
        if (!growth->first_bytes)
            growth->first_bytes = use.resident_bytes;
        growth->peak_bytes = VP_MAX(growth->peak_bytes, use.resident_bytes);
        growth->last_bytes = use.resident_bytes;
    }
    growth->grown_bytes = growth->peak_bytes - growth->first_bytes;
}
