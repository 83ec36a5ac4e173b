/* The page's routes and slowest requests. */
#include "formats/html/page.h"

#include "profile/requests.h"
#include "report/words.h"

/* So few say nothing of where the time went. */
enum { FEW_SAMPLES = 3 };

static void add_duration(vp_json *json, const char *key, uint64_t ns) {
    vp_json_fixed(json, key, ns, 3);
}

static void add_row(const vp_html_page *page, const vp_request_row *row, vp_json *json) {
    const vp_request *slowest = row->slowest;
    uint64_t start_ns = slowest->time_ns - VP_MIN(slowest->time_ns, slowest->duration_ns);
    vp_json_begin_object(json, NULL);
    vp_json_string(json, "route", row->route);
    vp_json_unsigned(json, "count", row->count);
    add_duration(json, "p50", row->p50_ns);
    add_duration(json, "p95", row->p95_ns);
    add_duration(json, "longest", slowest->duration_ns);
    add_duration(json, "cpu", row->cpu_ns);
    add_duration(json, "wall", row->wall_ns);
    vp_json_unsigned(json, "from", vp_html_time(page, start_ns));
    vp_json_unsigned(json, "to", vp_html_time(page, slowest->time_ns));
    const vp_request_part *largest = &row->parts[0];
    if (largest->ns) {
        vp_json_begin_object(json, "largest");
        if (largest->ns > FEW_SAMPLES * page->summary->trust.period_ns)
            vp_json_string(json, "frame", vp_say_frame(page->summary, largest->frame));
        vp_json_unsigned(json, "state", largest->state);
        add_duration(json, "time", largest->ns);
        vp_json_end_object(json);
    }
    vp_json_end_object(json);
}

static void add_rows(const vp_html_page *page, const char *key, const vp_request_rows *rows,
                     vp_json *json) {
    vp_json_begin_array(json, key);
    for (size_t i = 0; i < rows->count; i++)
        add_row(page, &rows->items[i], json);
    vp_json_end_array(json);
}

void vp_html_add_requests(const vp_html_page *page, vp_json *json) {
    const vp_request_rows none = {0};
    vp_json_string(json, "endpointCaller", VP_ENDPOINT_CALLER);
    add_rows(page, "routes", page->summary ? &page->summary->routes : &none, json);
    add_rows(page, "slowest", page->summary ? &page->summary->slowest_requests : &none, json);
}

uint32_t vp_html_request_rank(const vp_html_page *page, const vp_request *request) {
    const vp_request_rows *slowest = &page->summary->slowest_requests;
    for (uint32_t i = 0; request && i < slowest->count; i++)
        if (slowest->items[i].slowest == request)
            return i + 1;
    return 0;
}
