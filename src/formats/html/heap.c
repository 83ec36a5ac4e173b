/* What the page's header says of the heap. */
#include "formats/html/page.h"

/* A process that has no status was recorded up to the end. */
static uint64_t end_of(const vp_html_page *page, const vp_status *status) {
    return status->time_ns ? vp_html_time(page, status->time_ns) : page->duration;
}

/* After a rotation, the same process in the next file takes over what it held. NULL if none does.
 */
static const vp_process *successor_of(const vp_profile *profile, size_t id) {
    const vp_process *processes = profile->processes.items, *next = NULL;
    const vp_status *statuses = profile->statuses.items;
    for (size_t other = 1; statuses[id].heap.began_ns && other < profile->processes.count; other++)
        if (processes[other].pid == processes[id].pid &&
            statuses[other].heap.began_ns == statuses[id].heap.began_ns &&
            processes[other].start_ns > processes[id].start_ns &&
            (!next || processes[other].start_ns < next->start_ns))
            next = &processes[other];
    return next;
}

void vp_html_add_heap(const vp_html_page *page, vp_json *json) {
    const vp_profile *profile = page->summary ? page->profiles[0] : &(vp_profile){0};
    vp_json_begin_array(json, "heapRecordings");
    for (size_t id = 0; profile->heap_changes.count && id < profile->processes.count; id++) {
        const vp_process *successor = successor_of(profile, id);
        vp_json_begin_object(json, NULL);
        vp_json_unsigned(json, "end", end_of(page, &profile->statuses.items[id]));
        vp_json_unsigned(json, "replaced",
                         successor ? vp_html_time(page, successor->start_ns) : page->duration + 1);
        vp_json_end_object(json);
    }
    vp_json_end_array(json);
    vp_json_begin_array(json, "holderPaths");
    for (size_t i = 0; i < profile->heap_holders.count; i++)
        vp_json_string(json, NULL, profile->heap_holders.items[i].path);
    vp_json_end_array(json);
}
