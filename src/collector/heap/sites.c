#include "collector/heap/sites.h"

#include "collector/collector.h"

static uint64_t key_of(const vp_heap_change *change) {
    return vp_hash(vp_hash(vp_pair(change->thread, change->stack)) +
                   vp_pair(change->labels, change->allocator));
}

/* A code object may die long before the blocks that it allocated. */
static void pin_codes(vp_tracked_process *process, const vp_site *site, int change) {
    for (uint32_t i = 0; i < site->depth; i++)
        if (vp_raw_kind_of(site->frames[i]) != VP_RAW_NATIVE)
            vp_codes_pin(&process->codes, vp_raw_owner(site->frames[i]), change);
}

static vp_heap_change define(vp_tracked_process *process, vp_raw_place place,
                             vp_allocator allocator) {
    vp_heap_change change = {.allocator = allocator};
    change.thread = vp_stream_thread(process, place.thread);
    change.stack = vp_stream_stack(process, place.frames, place.depth);
    change.labels = vp_stream_labels(process, place.labels, NULL);
    return change;
}

vp_site *vp_site_at(vp_sites *sites, vp_tracked_process *process, vp_raw_place place,
                    vp_allocator allocator) {
    vp_heap_change change = define(process, place, allocator);
    vp_site *site = (vp_site *)(uintptr_t)vp_map_get(&sites->by_place, key_of(&change));
    if (!site) {
        uint32_t depth = process->collector->flags & VP_FOLLOW_ROTATION ? place.depth : 0;
        site = malloc(sizeof *site + depth * sizeof *site->frames);
        if (!site || !vp_array_push(&sites->all, site)) {
            free(site);
            return NULL;
        }
        *site = (vp_site){change, .tid = place.thread->reach.tid, .labels = place.labels,
                          .depth = depth};
        memcpy(site->frames, place.frames, depth * sizeof *site->frames);
        pin_codes(process, site, 1);
        vp_map_put(&sites->by_place, key_of(&change), (uintptr_t)site);
    }
    memcpy(site->thread_name, place.thread->name, sizeof site->thread_name);
    return site;
}

/* Threads send their messages a little out of order. */
void vp_sites_log(vp_sites *sites, vp_heap_event event) {
    if (sites->events.count)
        event.time_ns = VP_MAX(event.time_ns, sites->events.items[sites->events.count - 1].time_ns);
    sites->dropped += !vp_array_push(&sites->events, event);
}

void vp_sites_write(vp_sites *sites, vp_tracked_process *process) {
    if (sites->events.count)
        vp_write_steps(sites, process);
    sites->events.count = 0;
    size_t kept = 0;
    for (size_t i = 0; i < sites->all.count; i++) {
        vp_site *site = sites->all.items[i];
        if (site->references) {
            sites->all.items[kept++] = site;
            continue;
        }
        if (vp_map_get(&sites->by_place, key_of(&site->change)) == (uintptr_t)site)
            vp_map_remove(&sites->by_place, key_of(&site->change));
        pin_codes(process, site, -1);
        free(site);
    }
    sites->all.count = kept;
}

/* A thread that has ended is known by what its sites remember. */
static void define_again(vp_site *site, vp_tracked_process *process, vp_map *ended_threads) {
    vp_tracked_thread ended = {.reach.tid = site->tid, .ended = true};
    vp_tracked_thread *living = vp_process_thread(process, site->tid);
    ended.id = (vp_id)vp_map_get(ended_threads, site->tid);
    memcpy(ended.name, site->thread_name, sizeof ended.name);
    vp_raw_place place = {living ? living : &ended, site->frames, site->depth, site->labels};
    site->change = define(process, place, site->change.allocator);
    if (!living)
        vp_map_put(ended_threads, site->tid, ended.id);
}

void vp_sites_restart(vp_sites *sites, vp_tracked_process *process) {
    vp_stream *stream = &process->collector->stream;
    vp_map ended_threads = {0};
    vp_map_free(&sites->by_place);
    sites->peak_bytes = sites->held_bytes;
    sites->allocated_bytes = 0;
    sites->written_ns = process->output.start_ns;
    for (size_t i = 0; i < sites->all.count; i++) {
        vp_site *site = sites->all.items[i];
        define_again(site, process, &ended_threads);
        vp_map_put(&sites->by_place, key_of(&site->change), (uintptr_t)site);
        vp_heap_change carried = site->change;
        carried.time_ns = sites->written_ns + stream->unix_offset_ns;
        carried.held = site->held;
        if (carried.held.bytes)
            stream->sink->methods->heap_change(stream->sink, &carried);
    }
    vp_map_free(&ended_threads);
}

void vp_sites_free(vp_sites *sites) {
    for (size_t i = 0; i < sites->all.count; i++)
        free(sites->all.items[i]);
    vp_array_free(&sites->all);
    vp_map_free(&sites->by_place);
    vp_array_free(&sites->events);
}
