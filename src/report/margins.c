#include "report/margins.h"

#include <math.h>

#include "profile/variance.h"
#include "report/parts.h"

/* The caller frees it. */
static vp_id *list_parts(vp_summary *summary, vp_id (*part_of)(const vp_summary *, vp_id stack)) {
    vp_id *parts = vp_summary_alloc(summary, summary->profile->stacks.count, sizeof *parts);
    for (vp_id id = 1; parts && id < summary->profile->stacks.count; id++)
        parts[id] = part_of(summary, id);
    return parts;
}

void vp_find_margins(vp_summary *summary) {
    const vp_profile *profile = summary->profile;
    vp_margins margins = {vp_summary_alloc(summary, profile->functions.count, sizeof(double)),
                          summary->options.margins_of_totals
                              ? vp_summary_alloc(summary, profile->functions.count, sizeof(double))
                              : NULL,
                          vp_summary_alloc(summary, profile->frames.count, sizeof(double)),
                          vp_summary_alloc(summary, profile->frames.count, sizeof(double))};
    vp_partition partitions[] = {{list_parts(summary, vp_line_of_stack), margins.lines},
                                 {list_parts(summary, vp_owner_of_stack), margins.owners}};
    vp_variances variances = {
        summary->same_function, profile->functions.count, margins.self, margins.total, partitions,
        VP_COUNT(partitions)};
    summary->failed =
        summary->failed || !vp_estimate_variances(profile, summary->options.wall, &variances);
    for (size_t i = 0; i < VP_COUNT(partitions); i++)
        free((void *)partitions[i].part_of);
    summary->margins = margins;
}

void vp_margins_free(vp_margins *margins) {
    free(margins->self);
    free(margins->total);
    free(margins->lines);
    free(margins->owners);
    *margins = (vp_margins){0};
}

uint64_t vp_margin_ns(const double *variances, vp_id id) {
    return variances ? (uint64_t)VP_MIN(vp_margin_of(variances[id]), 1e18) : 0;
}

uint64_t vp_known_margin_ns(const vp_summary *summary, const double *variances, vp_id id) {
    return summary->trust.period_ns || summary->profile->metric.is_bytes
               ? vp_margin_ns(variances, id)
               : 0;
}

uint64_t vp_widest_margin_ns(const vp_summary *summary) {
    const vp_trust *trust = &summary->trust;
    if (summary->profile->metric.is_bytes)
        return vp_margin_ns(summary->margins.total, 0);
    return trust->period_ns && trust->samples
               ? (uint64_t)((double)summary->state_ns[VP_STATE_RUNNING] /
                            sqrt((double)trust->samples))
               : 0;
}
