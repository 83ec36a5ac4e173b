/* The viewer: one self-contained page that holds a profile, or the difference between two. */
#pragma once

#include "formats/formats.h"
#include "profile/match.h"

bool vp_html_write(const vp_profile *profile, const vp_write_options *options, vp_output *output,
                   vp_error *error);

typedef struct {
    const vp_profile *const *runs; /* those before, then those after */
    size_t before, after;          /* how many of each; times are shown as their mean */
    const vp_matching *matching;   /* of the runs */
    const char *title;
    const char *const *summary; /* sentences that head the page */
    size_t summary_count;
    bool wall; /* open on wall time rather than CPU time */
} vp_html_diff;

/* Writes a differential flame graph. It holds no source text. */
bool vp_html_write_diff(const vp_html_diff *diff, vp_output *output, vp_error *error);
