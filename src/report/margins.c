#include "report/margins.h"

#include "profile/variance.h"
#include "report/parts.h"

static vp_id line_at(const vp_summary *summary, vp_id stack) {
    vp_id line = summary->stacks[stack].vm;
    return line ? line : summary->same_line[summary->profile->stacks.items[stack].frame];
}

/* The caller frees it. */
static vp_id *list_parts(vp_summary *summary, vp_id (*part_of)(const vp_summary *, vp_id stack)) {
    vp_id *parts = vp_summary_alloc(summary, summary->profile->stacks.count, sizeof *parts);
    for (vp_id id = 1; parts && id < summary->profile->stacks.count; id++)
        parts[id] = part_of(summary, id);
    return parts;
}

vp_margins vp_find_margins(vp_summary *summary) {
    const vp_profile *profile = summary->profile;
    vp_margins margins = {vp_summary_alloc(summary, profile->functions.count, sizeof(double)),
                          vp_summary_alloc(summary, profile->functions.count, sizeof(double)),
                          vp_summary_alloc(summary, profile->frames.count, sizeof(double))};
    vp_partition partitions[] = {{list_parts(summary, line_at), margins.lines}};
    vp_variances variances = {
        summary->same_function, profile->functions.count, margins.self, margins.total, partitions,
        VP_COUNT(partitions)};
    summary->failed =
        summary->failed || !vp_estimate_variances(profile, summary->options.wall, &variances);
    for (size_t i = 0; i < VP_COUNT(partitions); i++)
        free((void *)partitions[i].part_of);
    if (summary->failed)
        vp_margins_free(&margins);
    return margins;
}

void vp_margins_free(vp_margins *margins) {
    free(margins->self);
    free(margins->total);
    free(margins->lines);
    *margins = (vp_margins){0};
}

uint64_t vp_margin_ns(const double *variances, vp_id id) {
    return variances ? (uint64_t)VP_MIN(vp_margin_of(variances[id]), 1e18) : 0;
}
