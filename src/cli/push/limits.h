/* Pyroscope's default limits, and the changes that make a profile fit them. */
#pragma once

#include "formats/export.h"
#include "profile/heap.h"

enum {
    /* The server takes 16,000 samples at once. */
    VP_PUSH_MOST_SAMPLES = 10000,
    /* It takes a burst of 2 MiB once unpacked, which the tenant's other clients share. */
    VP_PUSH_MOST_BYTES = 1 << 20,
    /* It drops the innermost frames of a deeper stack, and those are the ones that ran. */
    VP_PUSH_MOST_FRAMES = 1000,
    /* A series may have 30 labels. The server adds up to five, and we add `thread_state`. */
    VP_PUSH_MOST_LABELS = 24,
};

/* Gives each sample at most `most` labels, in a form that the server accepts, and no thread. Sets
 * `*dropped` if any had more. False when memory ran out. */
bool vp_fit_labels(vp_profile *profile, size_t most, bool *dropped);

/* The server files a whole request under the time at which it began, and refuses one that began
 * over an hour ago. So a recording is cut into intervals of about a minute. */
typedef struct {
    uint64_t start_ns, end_ns;
    vp_samples samples; /* equal ones are added up */
} vp_interval;

typedef VP_ARRAY(vp_interval) vp_intervals;

/* False when memory ran out. Free the intervals even then. */
bool vp_cut_into_intervals(const vp_profile *profile, vp_intervals *intervals);
void vp_intervals_free(vp_intervals *intervals);

/* Lists what was allocated in one interval and what was live at its end, without threads, and gives
 * the count. `sites` has room for all of the heap's. */
size_t vp_heap_of_interval(const vp_profile *profile, const vp_heap_sums *heap,
                           const vp_intervals *intervals, size_t index, vp_heap_site *sites);
