#include "report/findings_shares.h"

#include "report/margins.h"

/* With fewer samples, a share of one half is uncertain by over 30 points. */
enum { ENOUGH_SAMPLES = 10 };

double vp_importance_of_view(const vp_summary *summary) {
    if (!summary->options.wall && summary->trust.period_ns &&
        summary->trust.samples < ENOUGH_SAMPLES)
        return 0;
    uint64_t busy_ns = summary->view_ns + summary->state_ns[VP_STATE_RUNNABLE],
             run_ns = vp_working_ns(summary);
    double share = busy_ns < run_ns ? vp_share_of(busy_ns, run_ns) : 1;
    return share >= (vp_mostly_waits(summary) ? VP_LARGE_SHARE : 0.01) ? share : 0;
}

bool vp_stands_out(const vp_summary *summary, uint64_t ns, uint64_t margin_ns, double share) {
    uint64_t doubt_ns = VP_MIN(margin_ns, ns);
    return vp_share_of(ns, summary->view_ns) >= share &&
           vp_share_of(ns - doubt_ns, summary->view_ns) >= share / 2;
}

uint64_t vp_margin_of_line(const vp_summary *summary, const vp_hot_line *line) {
    return vp_known_margin_ns(summary, summary->margins.owners, line->frame);
}

/* The wall view can be much longer or shorter than the run, which is what a reader would take it
 * for. */
static const char *name_view(const vp_summary *summary) {
    if (!summary->options.wall)
        return "CPU time";
    double runs = vp_share_of(summary->view_ns, summary->wall_ns);
    if (runs > 1.25 && summary->threads.count > 1)
        return "wall time of all threads";
    return runs < 0.8 && summary->wall_ns && summary->idle_ns && summary->options.omit_idle
               ? "wall time outside idle waits"
               : "wall time";
}

const char *vp_say_part(vp_summary *summary, uint64_t ns) {
    return vp_say(summary, "%s of the %s", vp_say_share(summary, vp_share_of(ns, summary->view_ns)),
                  name_view(summary));
}

void vp_add_share_finding(vp_summary *summary, const char *id, uint64_t ranked_ns, uint64_t ns,
                          vp_id frame, const char *text) {
    vp_add_finding(summary, id,
                   vp_share_of(ranked_ns, summary->view_ns) * vp_importance_of_view(summary), ns,
                   vp_share_of(ns, summary->view_ns), text);
    vp_locate_finding(summary, frame, summary->options.wall ? VP_ANY_STATE : VP_ON_CPU);
}
