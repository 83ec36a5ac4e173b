/* Puts the page together: the viewer, then the packed profile. */
#include "formats/html/page.h"

#include <inttypes.h>
#include <zlib.h>

#include "base/base64.h"
#include "base/text.h"
#include "profile/filter.h"
#include "report/summary.h"

/* Steps in the timeline: far finer than pixels, so that it can be magnified. */
enum { MOST_TICKS = 1 << 17 };
/* Higher levels take several times as long to save a few percent of these columns. */
enum { DEFLATE_LEVEL = 4 };
enum { MOST_FINDINGS = 5 };

static const unsigned char viewer[] = {
#include "viewer_page.inc"
};

static void start_header(vp_buffer *json, const char *title, bool wall, const vp_trust *trust,
                         const char *const *findings, size_t finding_count) {
    vp_buffer_printf(json, "{\"wall\":%s,\"title\":", wall ? "true" : "false");
    vp_add_json_string(json, title && *title ? title : "Profile");
    vp_buffer_add_text(json, ",\"trust\":");
    vp_add_json_string(json, trust ? trust->text : "");
    vp_buffer_add_text(json, ",\"warning\":");
    vp_add_json_string(json, trust ? trust->warning : "");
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
static void add_origins(vp_buffer *json, const vp_html_page *page) {
    const vp_profile *profile = page->profiles[0];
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
                         page->same_process[thread->process], thread->tid);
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
    bool *sampled = calloc(VP_HTML_MADE_UP + page->function_count, sizeof *sampled);
    bool ok = sampled && vp_html_add_columns(page, &columns, sampled, &split) &&
              vp_html_add_functions(page, sampled, data);
    free(sampled);
    vp_buffer_printf(data, ",\"split\":%" PRIu32 ",\"ticks\":%" PRIu32 ",\"tick\":%" PRIu64 "e-9}",
                     split, page->ticks, page->tick_ns);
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

static void set_timeline(vp_html_page *page) {
    uint64_t end_ns;
    vp_profile_span(page->profiles[0], &page->start_ns, &end_ns);
    uint64_t span_ns = end_ns > page->start_ns ? end_ns - page->start_ns : 0;
    page->tick_ns = span_ns / MOST_TICKS + 1;
    page->ticks = span_ns ? (uint32_t)((span_ns - 1) / page->tick_ns + 1) : 0;
}

/* Joins the records that the report joins, except functions whose lines are of different texts. */
static void join_records(vp_html_page *page, const vp_summary *summary, vp_id *functions) {
    const vp_profile *profile = summary->profile;
    for (vp_id id = 1; id < profile->functions.count; id++) {
        vp_id same = summary->same_function[id];
        bool same_text =
            profile->functions.items[same].source_hash == profile->functions.items[id].source_hash;
        functions[id] = same_text ? same : id;
    }
    for (vp_id id = 1; id < profile->threads.count; id++) {
        const vp_thread_row *row = &summary->threads.items[summary->thread_rows[id]];
        page->same_thread[id] = row->thread;
        page->same_process[profile->threads.items[id].process] =
            summary->processes.items[row->process_row].process;
    }
}

bool vp_html_write(const vp_profile *profile, const vp_write_options *options, vp_output *output,
                   vp_error *error) {
    vp_summary *summary =
        vp_summarise(profile, (vp_summary_options){.wall = options->wall,
                                                   .omit_idle = true,
                                                   .omit_source = options->omit_source});
    vp_id *functions = calloc(profile->functions.count, sizeof *functions);
    vp_html_page page = {
        .profiles = &profile,
        .profile_count = 1,
        .functions = &functions,
        .function_count = profile->functions.count,
        .same_thread = calloc(profile->threads.count, sizeof(vp_id)),
        .same_process = calloc(profile->processes.count, sizeof(vp_id)),
        .omit_source = options->omit_source,
    };
    bool ok = summary && functions && page.same_thread && page.same_process;
    if (ok) {
        set_timeline(&page);
        join_records(&page, summary, functions);
        const char *findings[MOST_FINDINGS];
        size_t count = VP_MIN(summary->findings.count, MOST_FINDINGS);
        for (size_t i = 0; i < count; i++)
            findings[i] = summary->findings.items[i].text;
        vp_buffer data = {0};
        start_header(&data, options->title, options->wall, &summary->trust, findings, count);
        add_origins(&data, &page);
        ok = finish_page(&page, &data, output, error);
    } else {
        vp_fail_memory(error);
    }
    free(page.same_process);
    free(page.same_thread);
    free(functions);
    vp_summary_free(summary);
    return ok;
}

bool vp_html_write_diff(const vp_html_diff *diff, vp_output *output, vp_error *error) {
    vp_html_page page = {
        .profiles = diff->runs,
        .profile_count = diff->before + diff->after,
        .before = diff->before,
        .functions = diff->matching->of,
        .function_count = diff->matching->count + 1,
        .omit_source = true,
    };
    vp_buffer data = {0};
    start_header(&data, diff->title, diff->wall, NULL, diff->summary, diff->summary_count);
    vp_buffer_printf(&data,
                     "\"processes\":[{}],\"threads\":[{}],\"labelSets\":[[]],"
                     "\"diff\":{\"beforeRuns\":%zu,\"afterRuns\":%zu},",
                     diff->before, diff->after);
    return finish_page(&page, &data, output, error);
}
