/* Puts the page together: the viewer, then the packed profile. */
#include "formats/html_page.h"

#include <inttypes.h>
#include <zlib.h>

#include "base/base64.h"
#include "base/text.h"
#include "profile/filter.h"

/* Steps in the timeline: far finer than pixels, so that it can be magnified. */
enum { MOST_TICKS = 1 << 17 };
/* Higher levels take several times as long to save a few percent of these columns. */
enum { DEFLATE_LEVEL = 4 };

static const unsigned char viewer[] = {
#include "viewer_page.inc"
};

static void start_header(vp_buffer *json, const char *title, bool wall, const char *trust,
                         const char *const *findings, size_t finding_count) {
    vp_buffer_printf(json, "{\"wall\":%s,\"title\":", wall ? "true" : "false");
    vp_add_json_string(json, title && *title ? title : "Profile");
    vp_buffer_add_text(json, ",\"trust\":");
    vp_add_json_string(json, trust);
    vp_buffer_add_text(json, ",\"findings\":[");
    for (size_t i = 0; i < finding_count; i++) {
        vp_buffer_add_text(json, i ? "," : "");
        vp_add_json_string(json, findings[i]);
    }
    vp_buffer_add_text(json, "],");
}

static void add_label_set(vp_buffer *json, const vp_label_set *set) {
    vp_buffer label = {0};
    vp_buffer_add_text(json, ",[");
    for (uint32_t i = 0; i < set->count; i++) {
        label.size = 0;
        vp_buffer_printf(&label, "%s=%s", set->labels[i].key, set->labels[i].value);
        vp_buffer_add_text(json, i ? "," : "");
        vp_add_json_string(json, vp_buffer_text(&label));
    }
    vp_buffer_add_byte(json, ']');
    json->failed |= label.failed;
    vp_buffer_free(&label);
}

/* What samples can be filtered by. */
static void add_origins(vp_buffer *json, const vp_profile *profile) {
    vp_buffer_add_text(json, "\"processes\":[{}");
    for (size_t id = 1; id < profile->processes.count; id++) {
        const vp_process *process = &profile->processes.items[id];
        vp_buffer_printf(json, ",{\"pid\":%" PRIu32 ",\"command\":", process->pid);
        vp_add_json_string(json, process->command);
        vp_buffer_add_byte(json, '}');
    }
    vp_buffer_add_text(json, "],\"threads\":[{}");
    for (size_t id = 1; id < profile->threads.count; id++) {
        const vp_thread *thread = &profile->threads.items[id];
        vp_buffer_printf(json, ",{\"process\":%" PRIu32 ",\"tid\":\"%" PRIu64 "\",\"name\":",
                         thread->process, thread->tid);
        vp_add_json_string(json, thread->name);
        vp_buffer_add_byte(json, '}');
    }
    vp_buffer_add_text(json, "],\"labelSets\":[[]");
    for (size_t id = 1; id < profile->label_sets.count; id++)
        add_label_set(json, &profile->label_sets.items[id]);
    vp_buffer_add_text(json, "],");
}

static bool add_packed(vp_buffer *html, const vp_buffer *data) {
    uLongf size = compressBound(data->size);
    Bytef *packed = malloc(size);
    bool ok = packed && compress2(packed, &size, data->bytes, data->size, DEFLATE_LEVEL) == Z_OK;
    if (ok)
        vp_add_base64(html, packed, size);
    free(packed);
    return ok;
}

/* `data` holds the start of the header, and is freed. */
static bool finish_page(const vp_html_page *page, vp_buffer *data, vp_output *output,
                        vp_error *error) {
    vp_buffer columns = {0}, html = {0};
    uint32_t split = 0;
    bool ok = vp_html_add_functions(page, data) && vp_html_add_columns(page, &columns, &split);
    vp_buffer_printf(data, ",\"split\":%" PRIu32 ",\"ticks\":%" PRIu32 ",\"tick\":%" PRIu64 "e-9}",
                     page->profile_count > 1 ? split : 0, page->ticks, page->tick_ns);
    vp_buffer_add_byte(data, 0);
    vp_buffer_add(data, columns.bytes, columns.size);
    vp_buffer_free(&columns);

    vp_buffer_add(&html, viewer, sizeof viewer);
    /* Browsers parse an attribute twice as fast as the text of a script. */
    vp_buffer_add_text(&html, "<div id=\"profile\" data-packed=\"");
    ok = (ok && !data->failed && add_packed(&html, data)) || vp_fail_memory(error);
    vp_buffer_add_text(&html, "\"></div>\n");
    ok = ok && vp_drain(&html, true, output, error);
    vp_buffer_free(&html);
    vp_buffer_free(data);
    return ok;
}

bool vp_html_write(const vp_profile *profile, const vp_write_options *options, vp_output *output,
                   vp_error *error) {
    vp_html_page page = {{profile}, 1, .omit_source = options->omit_source};
    uint64_t end_ns;
    vp_profile_span(profile, &page.start_ns, &end_ns);
    uint64_t span_ns = end_ns > page.start_ns ? end_ns - page.start_ns : 0;
    page.tick_ns = span_ns / MOST_TICKS + 1;
    page.ticks = span_ns ? (uint32_t)((span_ns - 1) / page.tick_ns + 1) : 0;

    vp_buffer data = {0};
    start_header(&data, options->title, options->wall, "", NULL, 0);
    add_origins(&data, profile);
    return finish_page(&page, &data, output, error);
}

bool vp_html_write_diff(const vp_html_diff *diff, vp_output *output, vp_error *error) {
    vp_html_page page = {{diff->before.profile, diff->after.profile}, 2, .omit_source = true};
    if (!vp_match_functions(page.profiles, 2, &page.matching))
        return vp_fail_memory(error);
    vp_buffer data = {0};
    start_header(&data, diff->title, diff->wall, "", diff->summary, diff->summary_count);
    vp_buffer_printf(&data,
                     "\"processes\":[{}],\"threads\":[{}],\"labelSets\":[[]],"
                     "\"diff\":{\"beforeRuns\":%" PRIu32 ",\"afterRuns\":%" PRIu32 "},",
                     diff->before.runs, diff->after.runs);
    bool ok = finish_page(&page, &data, output, error);
    vp_matching_free(&page.matching);
    return ok;
}
