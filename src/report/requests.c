/* Each route's latencies, the slowest requests, and the lines under which their time went. */
#include "profile/requests.h"

#include <string.h>

#include "base/text.h"
#include "report/callees.h"
#include "report/parts.h"

/* One request can be in several places at once: a task awaits a pool's thread, and a middleware's
 * task awaits the endpoint's. So its duration is given to these in turn, while any is left. */
typedef enum {
    WORKING,           /* a thread that runs, wants to, or waits for the world outside */
    ENDPOINT_AWAITING, /* in the user's code */
    ENDPOINT_QUEUEING, /* in the framework's, as for a free thread, and then while that works */
    LOCKED,
    USER_AWAITING,
    OTHER_AWAITING,
    PRIORITIES
} priority;

/* Finding what a line calls takes a pass over all stacks, so only so many rows are told. */
enum { MOST_EXPLAINED = 25 };

typedef struct {
    vp_summary *summary;
    bool *in_endpoint; /* by stack */
    vp_map index;
    const vp_request **sorted;
    uint32_t *rows; /* by the request's place in the profile; plus one */
} analysis;

static bool awaits_endpoint(const vp_function *function) {
    return vp_ends_with(function->name, VP_ENDPOINT_CALLER);
}

/* A row's times are kept by stack and state. */
static vp_id stack_in(vp_tally_entry entry) {
    return (vp_id)(entry.key >> 32);
}

static vp_state state_in(vp_tally_entry entry) {
    return (vp_state)(uint32_t)entry.key;
}

static priority priority_of(const analysis *self, vp_tally_entry entry) {
    const vp_summary *summary = self->summary;
    vp_id stack = stack_in(entry);
    if (state_in(entry) != VP_STATE_AWAITING)
        return state_in(entry) == VP_STATE_LOCK ? LOCKED : WORKING;
    bool is_users = vp_is_users(summary, vp_owner_of_stack(summary, stack));
    if (!self->in_endpoint[stack])
        return is_users ? USER_AWAITING : OTHER_AWAITING;
    /* Middleware of the user's can be in the endpoint's task, outside the endpoint. */
    return is_users && self->in_endpoint[summary->stacks[stack].owner] ? ENDPOINT_AWAITING
                                                                       : ENDPOINT_QUEUEING;
}

/* Scales the times so that they add up to no more than the row's. */
static void fit_to_duration(const analysis *self, vp_tally *times, vp_request_row *row) {
    uint64_t totals[PRIORITIES] = {0};
    double scales[PRIORITIES];
    vp_tally_entry *entries = times->entries.items;
    for (size_t i = 0; i < times->entries.count; i++)
        totals[priority_of(self, entries[i])] += entries[i].amount;
    row->unsampled_ns = row->wall_ns;
    for (priority next = 0; next < PRIORITIES; next++) {
        uint64_t overlap = next == ENDPOINT_QUEUEING ? VP_MIN(totals[WORKING], totals[next]) : 0;
        uint64_t given = VP_MIN(totals[next] - overlap, row->unsampled_ns);
        scales[next] = vp_share_of(given, totals[next]);
        row->unsampled_ns -= given;
    }
    for (size_t i = 0; i < times->entries.count; i++)
        entries[i].amount =
            (uint64_t)((double)entries[i].amount * scales[priority_of(self, entries[i])]);
}

static vp_request_part describe_part(vp_summary *summary, const vp_tally *times,
                                     vp_tally_entry line, bool explains) {
    vp_tally states = {&summary->failed};
    uint64_t *weights =
        explains ? vp_summary_alloc(summary, summary->profile->stacks.count, sizeof *weights)
                 : NULL;
    for (size_t i = 0; i < times->entries.count; i++) {
        vp_tally_entry entry = times->entries.items[i];
        if (vp_owner_of_stack(summary, stack_in(entry)) != line.key)
            continue;
        vp_tally_add(&states, state_in(entry), entry.amount);
        if (weights)
            weights[stack_in(entry)] += entry.amount;
    }
    vp_callees callees = weights ? vp_find_callees(summary, weights) : (vp_callees){0};
    vp_request_part part = {(vp_id)line.key, vp_say_callees(summary, &callees),
                            (vp_state)vp_tally_largest(&states).key, line.amount};
    free(weights);
    vp_tally_free(&states);
    return part;
}

static void find_parts(const analysis *self, vp_tally *times, vp_request_row *row, bool explains) {
    fit_to_duration(self, times, row);
    vp_tally lines = {&self->summary->failed};
    for (size_t i = 0; i < times->entries.count; i++)
        vp_tally_add(&lines, vp_owner_of_stack(self->summary, stack_in(times->entries.items[i])),
                     times->entries.items[i].amount);
    vp_tally_sort(&lines);
    for (size_t i = 0; i < VP_MIN(lines.entries.count, (size_t)VP_REQUEST_PARTS); i++)
        row->parts[i] = describe_part(self->summary, times, lines.entries.items[i], explains);
    vp_tally_free(&lines);
}

static void add_samples(const analysis *self, vp_request_rows *rows) {
    vp_summary *summary = self->summary;
    const vp_profile *profile = summary->profile;
    vp_tally *times = vp_summary_alloc(summary, rows->count, sizeof *times);
    for (size_t i = 0; times && rows->count && i < profile->samples.count; i++) {
        const vp_sample *sample = &profile->samples.items[i];
        const vp_request *request = vp_request_of(profile, &self->index, sample);
        uint32_t row = request ? self->rows[request - profile->requests.items] : 0;
        if (!row-- || summary->failed)
            continue;
        rows->items[row].cpu_ns += sample->state == VP_STATE_RUNNING ? sample->weight_ns : 0;
        times[row].failed = &summary->failed;
        /* Tasks that await side by side hold the request up only once. */
        vp_tally_add(&times[row], vp_pair(sample->stack, sample->state),
                     sample->weight_ns / VP_MAX(sample->tasks, 1U));
    }
    for (size_t i = 0; times && i < rows->count; i++) {
        find_parts(self, &times[i], &rows->items[i], i < MOST_EXPLAINED);
        vp_tally_free(&times[i]);
    }
    free(times);
}

static const char *route_of(const analysis *self, const vp_request *request) {
    const char *route = vp_route_in(self->summary->profile, request->labels);
    return route ? route : "[unknown]";
}

static int compare_requests(const void *a, const void *b) {
    const vp_request *first = *(const vp_request *const *)a,
                     *second = *(const vp_request *const *)b;
    int order = vp_descending(first->duration_ns, second->duration_ns);
    return order ? order : vp_descending(second->time_ns, first->time_ns);
}

static int compare_routes(const void *a, const void *b) {
    const vp_request_row *first = a, *second = b;
    int order = vp_descending(first->wall_ns, second->wall_ns);
    return order ? order : strcmp(first->route, second->route);
}

static void find_slowest(analysis *self) {
    vp_summary *summary = self->summary;
    const vp_profile *profile = summary->profile;
    for (size_t i = 0; i < VP_MIN(summary->options.slowest, profile->requests.count); i++) {
        const vp_request *request = self->sorted[i];
        uint64_t ns = request->duration_ns;
        vp_summary_push(
            summary, &summary->slowest_requests,
            (vp_request_row){route_of(self, request), request, 1, ns, ns, .wall_ns = ns});
        self->rows[request - profile->requests.items] = (uint32_t)i + 1;
    }
    add_samples(self, &summary->slowest_requests);
}

/* A percentile is the shortest duration that so many of the route's requests kept within. */
static void find_percentiles(const analysis *self) {
    vp_summary *summary = self->summary;
    uint64_t *seen = vp_summary_alloc(summary, summary->routes.count, sizeof *seen);
    for (size_t i = 0; seen && i < summary->profile->requests.count; i++) {
        const vp_request *request = self->sorted[i];
        uint32_t place = self->rows[request - summary->profile->requests.items] - 1;
        vp_request_row *row = &summary->routes.items[place];
        if (seen[place] <= row->count / 2)
            row->p50_ns = request->duration_ns;
        if (seen[place]++ <= row->count / 20)
            row->p95_ns = request->duration_ns;
    }
    free(seen);
}

static void count_routes(const analysis *self, vp_map *places) {
    vp_summary *summary = self->summary;
    vp_request_rows *routes = &summary->routes;
    for (size_t i = 0; i < summary->profile->requests.count; i++) {
        const vp_request *request = self->sorted[i];
        const char *route = route_of(self, request);
        vp_request_row fresh = {route, request};
        vp_request_row *row = vp_item_for(summary, routes, places, (uintptr_t)route, &fresh);
        if (!row)
            return;
        row->count++;
        row->wall_ns += request->duration_ns;
    }
}

static void find_routes(analysis *self) {
    vp_summary *summary = self->summary;
    const vp_profile *profile = summary->profile;
    vp_map places = {0};
    count_routes(self, &places);
    vp_sort(&summary->routes, compare_routes);
    for (size_t i = 0; i < summary->routes.count; i++)
        summary->failed |= !vp_map_put(&places, (uintptr_t)summary->routes.items[i].route, i + 1);
    for (size_t i = 0; i < profile->requests.count; i++)
        self->rows[i] =
            (uint32_t)vp_map_get(&places, (uintptr_t)route_of(self, &profile->requests.items[i]));
    vp_map_free(&places);
    if (summary->failed)
        return;
    find_percentiles(self);
    add_samples(self, &summary->routes);
}

void vp_find_requests(vp_summary *summary) {
    const vp_profile *profile = summary->profile;
    size_t count = profile->requests.count;
    if (!count)
        return;
    analysis self = {summary, vp_stacks_under(summary, awaits_endpoint),
                     .sorted =
                         (const vp_request **)vp_summary_alloc(summary, count, sizeof(void *)),
                     .rows = vp_summary_alloc(summary, count, sizeof(uint32_t))};
    summary->failed |= !vp_index_requests(profile, &self.index);
    if (!summary->failed) {
        for (size_t i = 0; i < count; i++)
            self.sorted[i] = &profile->requests.items[i];
        qsort((void *)self.sorted, count, sizeof(void *), compare_requests);
        find_slowest(&self);
        find_routes(&self);
    }
    free(self.in_endpoint);
    free((void *)self.sorted);
    free(self.rows);
    vp_map_free(&self.index);
}
