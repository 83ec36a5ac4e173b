/* The member "heap" of the JSON report, which is the same in every view. */
#include "report/heap.h"

#include "profile/variance.h"

static void add_moment(const vp_heap_summary *heap, vp_json *json, const char *key,
                       uint64_t time_ns) {
    vp_json_fixed(json, key, (time_ns - VP_MIN(time_ns, heap->start_ns)) / 1000, 6);
}

static void add_leaks(vp_summary *summary, vp_json *json) {
    vp_json_begin_array(json, "leaks");
    for (size_t i = 0; i < summary->heap->leaks.count; i++) {
        const vp_leak *leak = &summary->heap->leaks.items[i];
        if (!vp_is_likely_leak(leak))
            continue;
        vp_json_begin_object(json, NULL);
        vp_add_frame_json(summary, json, leak->frame);
        vp_json_unsigned(json, "bytes", leak->live_bytes);
        vp_json_double(json, "bytes_per_second", leak->bytes_per_second);
        vp_json_double(json, "margin_bytes_per_second", vp_margin_of(leak->variance));
        add_moment(summary->heap, json, "from_seconds", leak->from_ns);
        add_moment(summary->heap, json, "to_seconds", leak->to_ns);
        vp_json_end_object(json);
    }
    vp_json_end_array(json);
}

static void add_holders(vp_summary *summary, vp_json *json, size_t limit) {
    vp_json_begin_array(json, "holders");
    for (size_t i = 0; i < VP_MIN(summary->heap->holders.count, limit); i++) {
        const vp_line_holder *holder = &summary->heap->holders.items[i];
        vp_json_begin_object(json, NULL);
        vp_add_frame_json(summary, json, holder->frame);
        vp_json_unsigned(json, "bytes", holder->bytes);
        vp_json_string(json, "path", holder->path);
        vp_json_end_object(json);
    }
    vp_json_end_array(json);
}

static void add_residence(vp_summary *summary, vp_json *json, const char *key,
                          vp_residence reading) {
    if (!reading.process) {
        vp_json_null(json, key);
        return;
    }
    vp_json_begin_object(json, key);
    vp_json_unsigned(json, "pid", summary->profile->processes.items[reading.process].pid);
    vp_json_unsigned(json, "bytes", reading.resident_bytes);
    vp_json_unsigned(json, "held_bytes", reading.held_bytes);
    vp_json_unsigned(json, "unexplained_bytes", reading.unexplained_bytes);
    vp_json_end_object(json);
}

void vp_add_heap_json(vp_summary *summary, vp_json *json, size_t limit) {
    if (!summary->heap) {
        vp_json_null(json, "heap");
        return;
    }
    summary = summary->heap->peak ? summary->heap->peak : summary;
    const vp_heap_summary *heap = summary->heap;
    vp_json_begin_object(json, "heap");
    for (vp_heap_view view = 0; view < VP_HEAP_VIEWS; view++) {
        vp_heap_amount total = heap->sums.total[view];
        vp_json_begin_object(json, vp_heap_view_name(view));
        vp_json_signed(json, "bytes", total.bytes);
        vp_json_unsigned(json, "margin_bytes", vp_heap_margin(total));
        vp_json_signed(json, "blocks", total.blocks);
        if (view == VP_VIEW_PEAK)
            add_moment(heap, json, "at_seconds", heap->sums.peak_ns);
        vp_json_end_object(json);
    }
    vp_json_unsigned(json, "dropped_blocks", heap->sums.dropped_blocks);
    vp_json_unsigned(json, "dropped_frees", heap->sums.dropped_frees);
    add_residence(summary, json, "highest_resident", heap->at_highest);
    add_residence(summary, json, "last_resident", heap->at_end);
    add_leaks(summary, json);
    add_holders(summary, json, limit);
    vp_json_end_object(json);
}
