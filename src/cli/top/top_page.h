/* One screenful of `vmprof top`. */
#pragma once

#include "base/buffer.h"
#include "profile/profile.h"

typedef struct {
    const char *title;
    double seconds; /* that the samples span; 0 if unknown */
    bool ended, wall, by_total;
    size_t columns, rows;
} vp_top_page;

/* At most `rows` lines of at most `columns` columns, where there is room for the figures. */
void vp_add_top_page(vp_buffer *text, const vp_profile *profile, const vp_top_page *page);
