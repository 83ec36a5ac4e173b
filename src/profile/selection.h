/* What a filter's rules say of each record of one profile. */
#pragma once

#include "profile/filter.h"

typedef struct {
    /* Indexed by the records' numbers. */
    bool *processes, *threads, *label_sets, *stacks;
    bool *hidden_functions;
    uint64_t from_ns, to_ns;
    bool drops_samples; /* of a process that is kept */
    bool drops_stacks;  /* and not only by their time */
} vp_selection;

/* Must be freed even on failure. */
bool vp_select(const vp_profile *profile, const vp_rule *rules, size_t count,
               vp_selection *selection, vp_error *error);
void vp_selection_free(vp_selection *selection);
