/* What the parts of the page's writer share.
 *
 * The page ends in the base64 of a zlib stream, which viewer/data.js reads. It holds a JSON header,
 * a NUL, and columns of LEB128 numbers, each after its length:
 *
 *   frames   function, line, whether it ran as JIT code
 *   nodes    steps up from the node before to this one's parent, frame; for a wait, the distance
 *            back to the node that it is charged to (sparse)
 *   samples  node, thread, label set; the holder's thread, its node, and flags (all sparse); weight
 *   times    for each sample, if they have times: one more than the tasks that share its weight
 *            (sparse: 0 for one task, 1 if unknown); its end, as a zigzag difference from the
 *            thread's previous end plus its weight
 *   ranks    for each sample, if there are requests: its request's place among the slowest
 *   memory   process, time, KiB
 *   heap     node, thread, label set, process, time; allocated bytes and their variance, then the
 *            same for held bytes, all zigzag-coded
 *   holders  node, thread, label set, process, bytes
 *
 * Weights and times are microseconds, and times count from the profile's start. In a
 * comparison of heaps, weights are bytes. */
#pragma once

#include "base/json.h"
#include "formats/html/html.h"
#include "report/summary.h"

/* The page's functions and frames start with some that no profile has: the root, and one for each
 * state. A stack that waited ends with the frame of its state. The frame for running is used for
 * samples that have no stack. */
enum { VP_HTML_ROOT, VP_HTML_STATE, VP_HTML_MADE_UP = VP_HTML_STATE + VP_STATES };

typedef struct {
    const vp_profile *const *profiles;
    size_t profile_count;
    size_t before; /* in a comparison, how many of the profiles are from before; else 0 */
    /* By the numbers of each profile: one number, below `function_count`, for all the records that
     * are one function. */
    vp_id *const *functions;
    size_t function_count;
    /* The record that stands for each thread and process; NULL in a comparison, which has none. */
    vp_id *same_thread, *same_process;
    bool omit_source, omit_library_source;
    vp_summary *summary; /* NULL in a comparison */
    uint64_t start_ns;
    uint64_t duration; /* the timeline's length; 0 when there is none */
} vp_html_page;

/* The page's number for a moment. */
static inline uint64_t vp_html_time(const vp_html_page *page, uint64_t time_ns) {
    uint64_t since_ns = time_ns - VP_MIN(time_ns, page->start_ns);
    return VP_MIN(since_ns / VP_MICROSECOND + (since_ns % VP_MICROSECOND > 0), page->duration);
}

/* The page's number for a function of one of its profiles. */
static inline uint32_t vp_html_function(const vp_html_page *page, size_t run, vp_id function) {
    if (!function)
        return VP_HTML_STATE + VP_STATE_RUNNING;
    return VP_HTML_MADE_UP - 1 + page->functions[run][function];
}

/* Each of these two is false when memory ran out. `sampled` has an item for each of the page's
 * functions: whether any sample names it. */
/* Fills `sampled`, and sets `*split` to the first node that is not from before. */
bool vp_html_add_columns(const vp_html_page *page, vp_buffer *out, bool *sampled, uint32_t *split);
/* The header's members "functions" and "files". */
bool vp_html_add_functions(const vp_html_page *page, const bool *sampled, vp_json *json);

/* The header's members "heapRecordings" and "holderPaths". */
void vp_html_add_heap(const vp_html_page *page, vp_json *json);
/* The header's members "endpointCaller", "routes" and "slowest". */
void vp_html_add_requests(const vp_html_page *page, vp_json *json);
/* A request's place among the slowest, from 1; 0 if it is not one of them, or is NULL. */
uint32_t vp_html_request_rank(const vp_html_page *page, const vp_request *request);
