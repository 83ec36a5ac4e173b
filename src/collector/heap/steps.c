/* Adds the events since the last write up into a few steps, each with one change for a site. */
#include "collector/collector.h"
#include "collector/heap/sites.h"

/* A site whose blocks all came and went is written only by chance once it is a tiny part of all
 * that was allocated, and then stands for more. So churn makes a file grow only logarithmically. */
static bool survives_thinning(vp_sites *sites, vp_heap_amount *churn) {
    enum { PARTS = 4096 };
    int64_t least = sites->allocated_bytes / PARTS / VP_HEAP_INTERVAL * VP_HEAP_INTERVAL;
    if (churn->bytes >= least)
        return churn->bytes > 0;
    if ((int64_t)(vp_sites_random(sites) % (uint64_t)least) >= churn->bytes)
        return false;
    double scale = (double)least / (double)churn->bytes;
    double added_variance = (double)least / 1024 * (double)(least - churn->bytes) / 1024;
    *churn = (vp_heap_amount){least, (int64_t)((double)churn->blocks * scale + 0.5),
                              (int64_t)((double)churn->variance * scale + added_variance)};
    return true;
}

static void write_step(vp_sites *sites, vp_stream *stream, size_t first, size_t end) {
    vp_heap_event *events = sites->events.items;
    for (size_t i = first; i < end; i++) {
        vp_site *site = events[i].site;
        site->change.allocated = vp_amount_sum(site->change.allocated, events[i].allocated);
        site->change.held = vp_amount_sum(site->change.held, events[i].held);
        site->is_in_step = true;
        sites->held_bytes += events[i].held.bytes;
        sites->allocated_bytes += events[i].allocated.bytes;
    }
    sites->peak_bytes = VP_MAX(sites->peak_bytes, sites->held_bytes);
    /* A file tells times apart only by microseconds. */
    sites->written_ns = VP_MAX(events[end - 1].time_ns, sites->written_ns + VP_MICROSECOND);
    for (size_t i = first; i < end; i++) {
        vp_site *site = events[i].site;
        vp_heap_change *change = &site->change;
        if (!site->is_in_step)
            continue;
        site->is_in_step = false;
        change->time_ns = sites->written_ns + stream->unix_offset_ns;
        if (change->held.bytes || survives_thinning(sites, &change->allocated)) {
            stream->sink->methods->heap_change(stream->sink, change);
            site->held = vp_amount_sum(site->held, change->held);
            change->held = (vp_heap_amount){0};
        }
        change->allocated = (vp_heap_amount){0};
    }
}

/* The events that end a step. */
typedef struct {
    size_t peak, trough; /* each SIZE_MAX if it is not worth a step */
    int64_t least_move;
} step_ends;

static size_t count_moves(const vp_sites *sites, int64_t least_move) {
    size_t count = 0;
    int64_t moved = 0;
    for (size_t i = 0; i < sites->events.count; i++) {
        moved += sites->events.items[i].held.bytes;
        if (llabs(moved) >= least_move) {
            moved = 0;
            count++;
        }
    }
    return count;
}

/* A new peak is always a step, as is the fall from it. Otherwise the heap has to move by enough to
 * show on a timeline, and there are few steps however often it does. */
static step_ends choose_ends(const vp_sites *sites, size_t most_moves) {
    enum { LEAST_MOVE = 2 << 20, PARTS_OF_PEAK = 32 };
    int64_t held = sites->held_bytes, highest = held, lowest = held;
    step_ends ends = {SIZE_MAX, SIZE_MAX};
    for (size_t i = 0; i < sites->events.count; i++) {
        held += sites->events.items[i].held.bytes;
        if (held > highest)
            ends.peak = i;
        if (held > highest || held < lowest) {
            lowest = held;
            ends.trough = i;
        }
        highest = VP_MAX(highest, held);
    }
    ends.least_move = VP_MAX(VP_MAX(highest, sites->peak_bytes) / PARTS_OF_PEAK, LEAST_MOVE);
    if (highest - lowest < ends.least_move) {
        ends.trough = SIZE_MAX;
        ends.peak = highest > sites->peak_bytes ? ends.peak : SIZE_MAX;
    }
    while (ends.least_move < INT64_MAX / 2 && count_moves(sites, ends.least_move) > most_moves)
        ends.least_move *= 2;
    return ends;
}

void vp_write_steps(vp_sites *sites, vp_tracked_process *process) {
    /* The longer a run, the less of its timeline one write covers. */
    enum { MOVES_IN_FIRST_SECOND = 32 };
    const vp_heap_event *events = sites->events.items;
    uint64_t age_ns = events->time_ns - VP_MIN(process->collector->start_ns, events->time_ns);
    step_ends ends = choose_ends(sites, MOVES_IN_FIRST_SECOND / (1 + age_ns / VP_SECOND));
    int64_t moved = 0;
    for (size_t first = 0, i = 0; i < sites->events.count; i++) {
        moved += events[i].held.bytes;
        if (i == ends.peak || i == ends.trough || llabs(moved) >= ends.least_move ||
            i + 1 == sites->events.count) {
            write_step(sites, &process->collector->stream, first, i + 1);
            first = i + 1;
            moved = 0;
        }
    }
}
