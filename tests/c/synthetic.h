/* Seeded profiles of any size that look like those of a real service. */
#pragma once

#include "profile/profile.h"

typedef struct {
    uint64_t seed, samples;
    uint32_t stacks;             /* that samples pick from, the first few most often */
    uint32_t threads, processes; /* threads in all; at least one a process */
    uint32_t label_sets;
    uint32_t tasks; /* how many await side by side in each sample; 0 leaves it unknown */
    bool waits;     /* a fifth of the samples wait, some with a cause */
    bool hostile;   /* names hold markup, escapes and bytes that are not UTF-8 */
    /* In a hundred steps, the first thread leaks 100 MiB in `remember` and churns 5,000 MiB in
     * `parse`. For ten of them, from the fortieth, it holds 300 MiB in `load`. */
    bool heap;
} synthetic_shape;

/* Times and weights are whole microseconds. */
vp_profile *synthetic_profile(synthetic_shape shape);
