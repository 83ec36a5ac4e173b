/* Resident memory, and the code that was running while it rose. */
#include "report/parts.h"

/* The time between two readings, in which memory passed its earlier peak by `bytes`. */
typedef struct {
    uint64_t start_ns, end_ns, bytes, cpu_ns;
} rise;

typedef VP_ARRAY(rise) rises;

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

/* The first rise that ends after the sample began. */
static size_t first_rise_in(const rises *all, uint64_t start_ns) {
    size_t low = 0, high = all->count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (all->items[middle].end_ns <= start_ns)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* The first pass sums the CPU time in each rise, and the second shares out its bytes by that. */
static void share_out(vp_summary *summary, rises *all, bool second_pass) {
    enum { RISES_A_SAMPLE = 8 };
    const vp_profile *profile = summary->profile;
    for (size_t i = 0; i < profile->samples.count; i++) {
        const vp_sample *sample = &profile->samples.items[i];
        if (sample->state != VP_STATE_RUNNING ||
            profile->threads.items[sample->thread].process != summary->memory.process)
            continue;
        uint64_t start_ns = sample->time_ns - VP_MIN(sample->time_ns, sample->weight_ns);
        size_t first = first_rise_in(all, start_ns),
               end = VP_MIN(all->count, first + RISES_A_SAMPLE);
        for (rise *in = all->items + first; in < all->items + end && in->start_ns < sample->time_ns;
             in++) {
            uint64_t ns = VP_MIN(in->end_ns, sample->time_ns) - VP_MAX(in->start_ns, start_ns);
            if (second_pass)
                vp_tally_add(&summary->memory.by_frame, vp_place_of_stack(summary, sample->stack),
                             (uint64_t)((double)VP_MIN(in->bytes, INT64_MAX) *
                                        VP_MIN(vp_share_of(ns, in->cpu_ns), 1)));
            else
                in->cpu_ns += ns;
        }
    }
}

void vp_find_memory_growth(vp_summary *summary) {
    vp_memory_growth *growth = &summary->memory;
    *growth = (vp_memory_growth){process_that_grew_most(summary), .by_frame = {&summary->failed}};
    rises all = {0};
    uint64_t last_ns = 0;
    for (size_t i = 0; i < summary->profile->memory.count; i++) {
        vp_memory_use use = summary->profile->memory.items[i];
        if (use.process != growth->process)
            continue;
        if (!growth->first_bytes)
            growth->first_bytes = growth->peak_bytes = use.resident_bytes;
        if (use.resident_bytes > growth->peak_bytes && use.time_ns > last_ns)
            vp_summary_push(summary, &all,
                            (rise){last_ns, use.time_ns, use.resident_bytes - growth->peak_bytes});
        growth->peak_bytes = VP_MAX(growth->peak_bytes, use.resident_bytes);
        growth->last_bytes = use.resident_bytes;
        last_ns = VP_MAX(last_ns, use.time_ns);
    }
    growth->grown_bytes = growth->peak_bytes - growth->first_bytes;
    if (all.count) {
        share_out(summary, &all, false);
        share_out(summary, &all, true);
    }
    vp_tally_sort(&growth->by_frame);
    vp_array_free(&all);
}
