/* What a summary knows of the heap, beyond the sums that it makes of any samples. */
#pragma once

#include "base/json.h"
#include "profile/heap.h"
#include "report/page.h"

/* The blocks of one row of `own_lines`, whichever view is shown. */
typedef struct {
    vp_heap_amount in[VP_HEAP_VIEWS];
    double import_bytes; /* the part of what it allocated that went to imports */
    double byte_seconds; /* what it held, summed over time */
} vp_heap_line;

static inline bool vp_mostly_imports(const vp_heap_line *line) {
    return line->import_bytes > (double)line->in[VP_VIEW_ALLOCATED].bytes / 2;
}

/* A line whose held bytes kept growing, in one process or several. */
typedef struct {
    vp_id frame;
    uint32_t processes;
    uint64_t from_ns, to_ns;
    uint64_t grown_bytes, live_bytes;
    double bytes_per_second, variance; /* the variance is that of the rate */
    /* Without these it may as well be the results that a job builds up in its one pass. */
    bool under_repeated_work, in_service;
} vp_leak;

static inline bool vp_is_likely_leak(const vp_leak *leak) {
    return leak->under_repeated_work || leak->in_service;
}

/* What kept some of a line's blocks alive at the end. */
typedef struct {
    vp_id frame;
    const char *path;
    uint64_t bytes;
} vp_line_holder;

/* One reading of a process's resident memory, beside what its heap held then. */
typedef struct {
    vp_id process; /* 0 if there is no such reading */
    uint64_t time_ns, resident_bytes, held_bytes;
    uint64_t unexplained_bytes; /* neither in a live block, nor there before sampling began */
    uint64_t most_held_bytes;   /* by that process until then */
} vp_residence;

struct vp_heap_summary {
    vp_heap_sums sums;
    uint64_t start_ns, end_ns;
    vp_heap_line *lines; /* by frame */
    VP_ARRAY(vp_leak) leaks;
    VP_ARRAY(vp_line_holder) holders;
    /* Each is of the process with most that is unexplained. */
    vp_residence at_highest, at_end;
    /* A summary of time has only these two, which give it the peak's view. */
    vp_profile peak_samples;
    vp_summary *peak;
};

static inline bool vp_sums_bytes(const vp_summary *summary) {
    return summary->profile->metric.is_bytes;
}

static inline vp_id vp_process_of_site(const vp_summary *summary, const vp_heap_site *site) {
    return summary->profile->threads.items[site->thread].process;
}

uint64_t vp_heap_margin(vp_heap_amount amount);

/* Steps of a summary. The first two are for bytes, and the last is for time. */
void vp_find_native_owners(vp_summary *summary);
void vp_find_heap(vp_summary *summary);
void vp_summarise_peak(vp_summary *summary);
void vp_heap_summary_free(vp_heap_summary *heap);
/* Parts of vp_find_heap(). */
void vp_find_leaks(vp_summary *summary);
void vp_find_residence(vp_summary *summary);

void vp_notice_heap(vp_summary *summary);
/* Gives a summary of time the main findings of its peak's view. */
void vp_notice_peak(vp_summary *summary);
/* Sentences for the line on trust: how the heap was sampled, and what was dropped. */
void vp_add_heap_coverage(vp_summary *summary, vp_buffer *text);
void vp_add_heap_losses(vp_summary *summary, vp_buffer *text);

/* "held at the peak" */
const char *vp_say_heap_view(const vp_summary *summary);
/* "peak 1.2 GiB, 20 MiB live at the end, 8.0 GiB allocated" */
const char *vp_say_heap_totals(vp_summary *summary);
/* The holders, the processes or threads, and resident memory. */
void vp_add_heap_sections(vp_page *page);
/* The few largest lines at the peak, for a report on time. */
void vp_add_peak_section(vp_page *page);
void vp_add_heap_json(vp_summary *summary, vp_json *json, size_t limit);
/* The members that name a frame. */
void vp_add_frame_json(vp_summary *summary, vp_json *json, vp_id frame);
