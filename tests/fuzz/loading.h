/* What must hold for any bytes at all: either they are refused with a reason, or they give a
 * profile that every report and export takes, and that keeps its time when it is saved or merged.
 */
#pragma once

#include <stdio.h>
#include <string.h>

#include "base/intern.h"
#include "formats/formats.h"
#include "profile/compare.h"
#include "profile/filter.h"
#include "profile/heap.h"
#include "report/summary.h"

/* How many inputs had samples, so that a driver can tell that it gets past the headers. */
static size_t profiles_found;

static void require(bool truth, const char *claim) {
    if (!truth) {
        fprintf(stderr, "untrue: %s\n", claim);
        abort();
    }
}

typedef struct {
    vp_output output;
    vp_buffer bytes;
} kept_output;

static bool keep_bytes(vp_output *output, const void *bytes, size_t size, vp_error *error) {
    vp_buffer *kept = &((kept_output *)output)->bytes;
    vp_buffer_add(kept, bytes, size);
    return kept->size < 1 << 20 || vp_fail(error, "the disk is full");
}

static uint64_t cpu_ns_of(const vp_profile *profile) {
    uint64_t total = 0;
    for (size_t i = 0; i < profile->samples.count; i++)
        if (vp_in_view(&profile->samples.items[i], false))
            total += profile->samples.items[i].weight_ns;
    return total;
}

static void check_report_text(const vp_profile *profile, bool wall) {
    vp_buffer text = {0};
    vp_summary *summary = vp_summarise(profile, (vp_summary_options){wall, true});
    vp_summary_add_text(summary, (vp_text_options){80}, &text);
    vp_summary_add_json(summary, 0, &text);
    require(!strchr(vp_buffer_text(&text), '\033'), "no escape reaches the terminal");
    vp_summary_free(summary);
    vp_buffer_free(&text);
}

static void check_heap_views(const vp_profile *profile) {
    for (vp_heap_view view = 0; vp_has_heap(profile) && view < VP_HEAP_VIEWS; view++) {
        vp_profile samples;
        require(vp_heap_samples(profile, view, &samples), "the heap adds up");
        check_report_text(&samples, false);
        vp_heap_samples_free(&samples);
    }
}

static void check_reports(const vp_profile *profile, bool wall) {
    check_report_text(profile, wall);
    check_heap_views(profile);
    vp_error error;
    const vp_rule group = {VP_RULE_GROUP, wall ? "thread" : "process"};
    vp_profile *grouped = vp_profile_filter(profile, &group, 1, &error);
    require(grouped && cpu_ns_of(grouped) == cpu_ns_of(profile), "grouping keeps the time");
    const vp_profile *runs[] = {profile, grouped};
    vp_comparison comparison;
    require(vp_compare(runs, (vp_compare_options){1, 1, wall}, &comparison), "it compares");
    vp_comparison_free(&comparison);
    vp_profile_free(grouped);
}

static void check_own_format(const vp_profile *profile, vp_buffer *file) {
    vp_profile *merged = vp_profile_new();
    vp_error error;
    vp_buffer_text(file);
    for (uint64_t copies = 1; copies <= 2; copies++) {
        require(vp_load_bytes(merged, file->bytes, file->size, &error), error.message);
        require(merged->samples.count == copies * profile->samples.count, "samples are kept");
        uint64_t rounding = merged->samples.count * VP_MICROSECOND;
        require(cpu_ns_of(merged) - copies * cpu_ns_of(profile) + rounding <= 2 * rounding,
                "time is kept");
    }
    vp_profile_free(merged);
}

static void check_export(const vp_profile *profile, const vp_format *format, bool wall) {
    kept_output kept = {{keep_bytes}};
    vp_error error = {0};
    bool written = format->write(profile, &(vp_write_options){wall, true}, &kept.output, &error);
    require(written || error.message[0], "a refusal has a reason");
    if (written && format == vp_formats)
        check_own_format(profile, &kept.bytes);
    vp_buffer_free(&kept.bytes);
}

/* The rest takes far longer than loading. So one input in eight gets it: one export, in one view.
 */
static void check_input(const uint8_t *data, size_t size) {
    uint8_t *bytes = calloc(size + 1, 1);
    memcpy(bytes, data, size);
    vp_profile *profile = vp_profile_new();
    vp_error error = {0};
    bool loaded = vp_load_bytes(profile, bytes, size, &error);
    free(bytes);
    require(loaded || error.message[0], "a refusal has a reason");
    profiles_found += loaded && profile->samples.count;
    uint64_t hash = vp_hash_bytes(data, size);
    if (loaded && hash % 8 == 0) {
        size_t formats = 1, choice = hash >> 32;
        while (vp_formats[formats].name)
            formats++;
        check_reports(profile, choice % 2);
        check_export(profile, &vp_formats[choice / 2 % formats], choice % 2);
    }
    vp_profile_free(profile);
}
