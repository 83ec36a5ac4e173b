#include "report/requests_text.h"

#include <inttypes.h>

#include "base/text.h"
#include "profile/filter.h"
#include "report/findings.h"

enum { LONGEST_ROUTE = 60 };

static const char *const DOINGS[VP_STATES] = {
    [VP_STATE_RUNNING] = "running",         [VP_STATE_RUNNABLE] = "waiting for a CPU",
    [VP_STATE_GIL] = "waiting for the GIL", [VP_STATE_LOCK] = "waiting for a lock",
    [VP_STATE_BLOCKED] = "blocked",         [VP_STATE_AWAITING] = "awaiting",
    [VP_STATE_STOPPED] = "stopped"};

static const char *say_part_share(vp_summary *summary, const vp_request_row *row, uint64_t ns) {
    return vp_say_share(summary, vp_share_of(ns, row->wall_ns));
}

/* A few samples say little of the many quick requests between them. */
static const vp_request_part *dominant_part(const vp_summary *summary, const vp_request_row *row) {
    enum { ENOUGH_SAMPLES = 5 };
    const vp_request_part *part = &row->parts[0];
    return part->ns > ENOUGH_SAMPLES * summary->trust.period_ns &&
                   vp_share_of(part->ns, row->wall_ns) >= VP_LARGE_SHARE
               ? part
               : NULL;
}

static const char *say_cause(vp_summary *summary, const vp_request_row *row) {
    const vp_request_part *part = dominant_part(summary, row);
    if (!part)
        return "";
    const char *place = vp_is_users(summary, part->frame) ? vp_quote_frame(summary, part->frame)
                                                          : vp_say_frame(summary, part->frame);
    return vp_say(summary, " %s of that is in %s, mostly %s%s%s.",
                  say_part_share(summary, row, part->ns), place, DOINGS[part->state],
                  *part->calls ? " in " : "", part->calls);
}

void vp_notice_routes(vp_summary *summary) {
    enum { MOST_ROUTES = 2 };
    uint64_t total_ns = 0;
    for (size_t i = 0; i < summary->routes.count; i++)
        total_ns += summary->routes.items[i].wall_ns;
    for (size_t i = 0; i < VP_MIN(summary->routes.count, (size_t)MOST_ROUTES); i++) {
        const vp_request_row *row = &summary->routes.items[i];
        const vp_request_part *part = dominant_part(summary, row);
        double share = vp_share_of(row->wall_ns, total_ns);
        if (i && share < VP_LARGE_SHARE)
            break;
        const char *latency =
            row->count == 1
                ? vp_say(summary, "one request of %s", vp_say_time(summary, row->wall_ns))
                : vp_say(summary, "%s, p50 %s, p95 %s",
                         vp_say_count(summary, row->count, "request"),
                         vp_say_time(summary, row->p50_ns), vp_say_time(summary, row->p95_ns));
        /* Whoever records requests wants to hear of them before the rest of the process. */
        vp_add_finding(summary, "route", 1 + share, row->wall_ns, share,
                       vp_say(summary, "The route %s takes %s of the time in requests (%s).%s",
                              vp_say_briefly(summary, row->route, LONGEST_ROUTE),
                              vp_say_share(summary, share), latency, say_cause(summary, row)));
        if (part)
            vp_locate_finding(summary, part->frame, 1U << part->state);
    }
}

vp_table vp_routes_table(vp_summary *summary, size_t rows) {
    vp_table table = {{VP_CELL_FIGURE, VP_CELL_FIGURE, VP_CELL_FIGURE, VP_CELL_EXTRA, VP_CELL_EXTRA,
                       VP_CELL_LOCATION, VP_CELL_NAME}};
    vp_summary_push(
        summary, &table.rows,
        (vp_table_row){{"count", "p50", "p95", "CPU", "wall", "route", "largest part"}});
    for (size_t i = 0; i < VP_MIN(summary->routes.count, rows); i++) {
        const vp_request_row *row = &summary->routes.items[i];
        const vp_request_part *part = dominant_part(summary, row);
        const char *cause = part ? vp_say(summary, "%s %s", say_part_share(summary, row, part->ns),
                                          vp_say_frame(summary, part->frame))
                                 : "";
        vp_summary_push(
            summary, &table.rows,
            (vp_table_row){{vp_say(summary, "%" PRIu64, row->count),
                            vp_say_time(summary, row->p50_ns), vp_say_time(summary, row->p95_ns),
                            vp_say_time(summary, row->cpu_ns), vp_say_time(summary, row->wall_ns),
                            row->route, cause}});
    }
    return table;
}

static void add_parts(vp_summary *summary, const vp_request_row *row, vp_text_options options,
                      vp_buffer *text) {
    uint64_t least_ns = row->wall_ns / 25;
    vp_table table = {{VP_CELL_FIGURE, VP_CELL_EXTRA, VP_CELL_NAME, VP_CELL_NAME, VP_CELL_NAME}};
    vp_summary_push(summary, &table.rows,
                    (vp_table_row){{"share", "time", "mostly", "line", "in"}});
    for (const vp_request_part *part = row->parts;
         part < row->parts + VP_REQUEST_PARTS && part->ns > least_ns; part++)
        vp_summary_push(
            summary, &table.rows,
            (vp_table_row){{say_part_share(summary, row, part->ns), vp_say_time(summary, part->ns),
                            DOINGS[part->state], vp_say_frame(summary, part->frame), part->calls}});
    if (row->unsampled_ns > least_ns)
        vp_summary_push(summary, &table.rows,
                        (vp_table_row){{say_part_share(summary, row, row->unsampled_ns),
                                        vp_say_time(summary, row->unsampled_ns), "not sampled"}});
    vp_add_table(text, &table, options);
}

void vp_add_slowest_requests(vp_summary *summary, vp_text_options options, vp_buffer *text) {
    const vp_profile *profile = summary->profile;
    uint64_t first_ns, last_ns;
    vp_profile_span(profile, &first_ns, &last_ns);
    options.width = VP_MAX(options.width, 20);
    vp_add_wrapped(text,
                   profile->requests.count
                       ? vp_say(summary, "The slowest of %s:",
                                vp_say_count(summary, profile->requests.count, "request"))
                   : summary->trust.filtered
                       ? "No requests match the filter."
                       : "This profile holds no requests. `vmprof record --requests` records them.",
                   0, options.width);
    for (size_t i = 0; i < summary->slowest_requests.count; i++) {
        const vp_request_row *row = &summary->slowest_requests.items[i];
        uint64_t start_ns = row->slowest->time_ns - row->wall_ns;
        vp_buffer_add_byte(text, '\n');
        vp_add_style(text, VP_BOLD, options);
        vp_add_wrapped(text,
                       vp_say(summary,
                              "%s took %s, with %s of CPU time, from %.3f s in process %" PRIu32,
                              vp_say_briefly(summary, row->route, LONGEST_ROUTE),
                              vp_say_time(summary, row->wall_ns), vp_say_time(summary, row->cpu_ns),
                              (double)(start_ns - VP_MIN(first_ns, start_ns)) / 1e9,
                              profile->processes.items[row->slowest->process].pid),
                       0, options.width);
        vp_add_style(text, NULL, options);
        add_parts(summary, row, options, text);
    }
    text->failed |= summary->failed;
}
