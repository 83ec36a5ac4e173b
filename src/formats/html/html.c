/* Puts the page together: the viewer, then the packed profile. */
#include "formats/html/page.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <zlib.h>

#include "base/base64.h"
#include "profile/filter.h"
#include "profile/heap.h"
#include "report/parts.h"
#include "report/words.h"

/* A page with more data than this is mostly columns, which a higher level of compression makes only
 * a few percent smaller. A lesser one is mostly source text, which gains much. */
enum { LARGE_PAGE = 8 << 20, TEXT_LEVEL = 4 };
/* More would push the flame graph off the first screen. */
enum { MOST_FINDINGS = 5 };
enum { SLOWEST_REQUESTS = 20 };

static const unsigned char viewer[] = {
#include "viewer_page.inc"
};

static void start_header(vp_json *json, const char *title, const char *clock,
                         const vp_trust *trust) {
    vp_json_begin_object(json, NULL);
    vp_json_string(json, "clock", clock);
    vp_json_string(json, "title", title && *title ? title : "Profile");
    vp_json_string(json, "trust", trust ? trust->text : "");
    vp_json_string(json, "warning", trust ? trust->warning : "");
}

static const char *clock_of(const vp_finding *finding) {
    if (!finding->is_bytes)
        return finding->wall ? "wall" : "cpu";
    if (!strcmp(finding->id, "leak") || !strcmp(finding->id, "growth") ||
        !strcmp(finding->id, "live"))
        return "live";
    return !strcmp(finding->id, "churn") || !strcmp(finding->id, "allocated") ? "allocated"
                                                                              : "peak";
}

static void add_link(vp_json *json, const vp_html_page *page, const vp_finding *finding) {
    vp_frame frame = page->profiles[0]->frames.items[finding->frame];
    vp_json_begin_object(json, "link");
    vp_json_string(json, "clock", clock_of(finding));
    vp_json_unsigned(json, "process", page->same_process[finding->process]);
    vp_json_unsigned(json, "thread", page->same_thread[finding->thread]);
    /* What keeps a leak alive is known only for the end of the run, so no time is selected. */
    vp_json_unsigned(json, "from", finding->is_bytes ? 0 : vp_html_time(page, finding->from_ns));
    vp_json_unsigned(json, "to", finding->is_bytes ? 0 : vp_html_time(page, finding->to_ns));
    vp_json_unsigned(json, "func", frame.function ? vp_html_function(page, 0, frame.function) : 0);
    vp_json_unsigned(json, "line", frame.line);
    vp_json_end_object(json);
}

static void add_findings(vp_json *json, const vp_html_page *page, const vp_summary *summary) {
    vp_json_begin_array(json, "findings");
    for (size_t i = 0; i < VP_MIN(summary->findings.count, MOST_FINDINGS); i++) {
        const vp_finding *finding = &summary->findings.items[i];
        vp_json_begin_object(json, NULL);
        vp_json_string(json, "text", finding->text);
        if (finding->frame || finding->thread || finding->process || finding->to_ns)
            add_link(json, page, finding);
        vp_json_end_object(json);
    }
    vp_json_end_array(json);
}

static void add_label_set(vp_json *json, const vp_label_set *set) {
    vp_buffer label = {0};
    vp_json_begin_array(json, NULL);
    for (uint32_t i = 0; i < set->count; i++) {
        label.size = 0;
        vp_buffer_printf(&label, "%s=%s", set->labels[i].key, set->labels[i].value);
        vp_json_string(json, NULL, vp_buffer_text(&label));
    }
    vp_json_end_array(json);
    json->text.failed |= label.failed;
    vp_buffer_free(&label);
}

/* Item 0 of each table is blank, as it is in a profile. */
static void begin_table(vp_json *json, const char *key) {
    vp_json_begin_array(json, key);
    vp_json_begin_object(json, NULL);
    vp_json_end_object(json);
}

/* Lists what samples can be filtered by. A comparison has none of it. */
static void add_origins(vp_json *json, const vp_html_page *page) {
    const vp_profile *profile = page->same_thread ? page->profiles[0] : &(vp_profile){0};
    begin_table(json, "processes");
    for (size_t id = 1; id < profile->processes.count; id++) {
        const vp_status *status = &profile->statuses.items[id];
        vp_json_begin_object(json, NULL);
        vp_json_unsigned(json, "pid", profile->processes.items[id].pid);
        vp_json_string(json, "command", profile->processes.items[id].command);
        vp_json_unsigned(json, "end", vp_html_time(page, status->time_ns));
        if (status->ending == VP_ENDING_KILLED && !vp_ended_in_order(status))
            vp_json_string(json, "killed", vp_say_ending(page->summary, status));
        vp_json_end_object(json);
    }
    vp_json_end_array(json);
    begin_table(json, "threads");
    for (size_t id = 1; id < profile->threads.count; id++) {
        const vp_thread *thread = &profile->threads.items[id];
        char tid[24]; /* as text, since JavaScript's numbers have only 53 bits */
        snprintf(tid, sizeof tid, "%" PRIu64, thread->tid);
        vp_json_begin_object(json, NULL);
        vp_json_unsigned(json, "process", page->same_process[thread->process]);
        vp_json_string(json, "tid", tid);
        vp_json_string(json, "name", thread->name);
        vp_json_end_object(json);
    }
    vp_json_end_array(json);
    vp_json_begin_array(json, "labelSets");
    add_label_set(json, &(vp_label_set){0});
    for (size_t id = 1; id < profile->label_sets.count; id++)
        add_label_set(json, &profile->label_sets.items[id]);
    vp_json_end_array(json);
}

static bool add_packed(vp_buffer *html, const vp_buffer *data) {
    uLongf size = compressBound(data->size);
    Bytef *packed = malloc(size);
    int level = data->size > LARGE_PAGE ? Z_BEST_SPEED : TEXT_LEVEL;
    bool ok = packed && compress2(packed, &size, data->bytes, data->size, level) == Z_OK;
    if (ok)
        vp_add_base64(html, packed, size);
    free(packed);
    return ok;
}

/* `header` has been started, and is freed. */
static bool finish_page(const vp_html_page *page, vp_json *header, vp_output *output,
                        vp_error *error) {
    vp_buffer columns = {0}, html = {0}, *data = &header->text;
    add_origins(header, page);
    vp_html_add_requests(page, header);
    vp_html_add_heap(page, header);
    uint32_t split = 0;
    bool *sampled = calloc(VP_HTML_MADE_UP + page->function_count, sizeof *sampled);
    bool ok = sampled && vp_html_add_columns(page, &columns, sampled, &split) &&
              vp_html_add_functions(page, sampled, header);
    free(sampled);
    vp_json_unsigned(header, "split", split);
    vp_json_unsigned(header, "duration", page->duration);
    vp_json_end_object(header);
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
    page->duration = (end_ns - page->start_ns + VP_MICROSECOND - 1) / VP_MICROSECOND;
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

/* The findings and the line on trust are those of the view that the page opens on. */
static void start_with_view(vp_json *header, const vp_html_page *page,
                            const vp_write_options *options) {
    if (!options->heap) {
        start_header(header, options->title, options->wall ? "wall" : "cpu", &page->summary->trust);
        add_findings(header, page, page->summary);
        return;
    }
    vp_profile bytes;
    vp_summary *summary = vp_heap_samples(page->profiles[0], options->view, &bytes)
                              ? vp_summarise(&bytes, page->summary->options)
                              : NULL;
    header->text.failed |= !summary;
    if (summary) {
        start_header(header, options->title, vp_heap_view_name(options->view), &summary->trust);
        add_findings(header, page, summary);
    }
    vp_summary_free(summary);
    vp_heap_samples_free(&bytes);
}

bool vp_html_write(const vp_profile *profile, const vp_write_options *options, vp_output *output,
                   vp_error *error) {
    vp_summary *summary =
        vp_summarise(profile, (vp_summary_options){.wall = options->wall,
                                                   .omit_idle = true,
                                                   .slowest = SLOWEST_REQUESTS,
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
        .omit_library_source = options->omit_library_source,
        .summary = summary,
    };
    bool ok = summary && functions && page.same_thread && page.same_process;
    if (ok) {
        set_timeline(&page);
        join_records(&page, summary, functions);
        vp_json header = {0};
        start_with_view(&header, &page, options);
        vp_json_bool(&header, "idle", summary->idle_ns > 0);
        ok = finish_page(&page, &header, output, error);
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
    vp_json header = {0};
    vp_metric metric = diff->runs[0]->metric;
    const char *clock = diff->wall ? "wall" : "cpu";
    start_header(&header, diff->title, metric.is_bytes ? vp_heap_view_name(metric.view) : clock,
                 NULL);
    vp_json_begin_array(&header, "findings");
    for (size_t i = 0; i < diff->summary_count; i++) {
        vp_json_begin_object(&header, NULL);
        vp_json_string(&header, "text", diff->summary[i]);
        vp_json_end_object(&header);
    }
    vp_json_end_array(&header);
    vp_json_begin_object(&header, "diff");
    vp_json_unsigned(&header, "beforeRuns", diff->before);
    vp_json_unsigned(&header, "afterRuns", diff->after);
    vp_json_end_object(&header);
    return finish_page(&page, &header, output, error);
}
