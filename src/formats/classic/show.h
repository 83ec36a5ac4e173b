/* What vmprofshow prints in its tree and flat modes. */
#pragma once

#include "formats/classic/stats.h"

typedef enum { VP_SHOW_PLAIN, VP_SHOW_COLOUR, VP_SHOW_HTML } vp_show_style;

typedef struct {
    const vp_classic_tree *tree;
    uint32_t root;
    const char *const *names; /* one for each of the tree's values */
    vp_show_style style;
    double least_percent;
    vp_output *output; /* gets UTF-8, in whole lines */
} vp_show;

bool vp_show_tree(const vp_show *show, size_t deepest_level, size_t indent, vp_error *error);
bool vp_show_flat(const vp_show *show, bool include_callees, bool no_native, vp_error *error);
