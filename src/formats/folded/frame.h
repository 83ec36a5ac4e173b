/* The ways in which we and other profilers spell a frame of a folded stack. */
#pragma once

#include "profile/records.h"

typedef struct {
    vp_function function; /* without its module */
    vp_frame frame;       /* without its function */
    const char *module;   /* NULL if none is named */
} vp_folded_frame;

/* Each of these two cuts up `text`, and the result points into it. */

/* "name (file:line)" and "name (module)", as we and py-spy write them, and the names of perf. */
vp_folded_frame vp_parse_folded_frame(char *text);
/* "file:name:line" */
vp_folded_frame vp_parse_austin_frame(char *text);
