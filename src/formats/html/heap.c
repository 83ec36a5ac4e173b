/* What the page's header says of the heap. */
#include "formats/html/page.h"

#include "profile/heap.h"

void vp_html_add_heap(const vp_html_page *page, vp_json *json) {
    const vp_profile *profile = page->summary ? page->profiles[0] : &(vp_profile){0};
    vp_heap_sums sums = {0};
    bool is_summed = profile->heap_changes.count && vp_sum_heap(profile, &sums);
    json->text.failed |= profile->heap_changes.count && !is_summed;
    vp_json_begin_array(json, "heapRecordings");
    for (size_t id = 0; is_summed && id < profile->processes.count; id++) {
        vp_heap_process process = sums.processes[id];
        /* A process that ended still holds its blocks in its last microsecond. */
        uint64_t last = vp_html_time(page, process.until_ns - !process.next);
        vp_json_begin_object(json, NULL);
        vp_json_unsigned(json, "until", last + !process.next);
        vp_json_bool(json, "isLive", process.is_live);
        vp_json_end_object(json);
    }
    vp_json_end_array(json);
    vp_heap_sums_free(&sums);
    vp_json_begin_array(json, "holderPaths");
    for (size_t i = 0; i < profile->heap_holders.count; i++)
        vp_json_string(json, NULL, profile->heap_holders.items[i].path);
    vp_json_end_array(json);
}
