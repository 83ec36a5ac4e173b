/* The gzipped protocol buffer of Google's pprof: profile.proto. */
#pragma once

#include "formats/formats.h"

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
} vp_pprof_content;

bool vp_pprof_write_content(const vp_profile *profile, const vp_pprof_content *content,
                            vp_output *output, vp_error *error);
