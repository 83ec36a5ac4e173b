/* What the context variable of vmprof.labels holds. */
#pragma once

#include "vmprof.h"

typedef struct {
    vmprof_labels set;
    uint32_t request; /* the number of the web request that is being served, or 0 */
} vp_py_labels;

/* The variable's value has this right after its header. */
typedef struct {
    vp_py_labels labels;
    void *outer; /* the value to go back to; NULL in the default value, and in that of a request */
} vp_py_label_scope;
