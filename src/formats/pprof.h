/* The gzipped protocol buffer of Google's pprof: profile.proto. */
#pragma once

#include "formats/formats.h"
#include "profile/heap.h"

bool vp_pprof_write(const vp_profile *profile, const vp_write_options *options, vp_output *output,
                    vp_error *error);

/* Samples to write in place of the profile's own. Each becomes one entry. */
typedef struct {
    const vp_sample *samples;
    size_t count;
    uint64_t start_ns, end_ns;
    bool wall;       /* the view that opens first */
    bool both_views; /* the other one is there too */
    /* Unless it is 0, a deeper stack has its middle replaced by `cut_frame`. */
    uint32_t most_frames;
    vp_id cut_frame;
    /* With `heap`, it has the four sample types of Go's heap profiles, and these entries too. What
     * is in use is the live view, unless `view` is the peak. */
    bool heap, only_heap;
    vp_heap_view view;
    const vp_heap_site *sites;
    size_t site_count;
} vp_pprof_content;

bool vp_pprof_write_content(const vp_profile *profile, const vp_pprof_content *content,
                            vp_output *output, vp_error *error);
