/* What becomes of a recording: the file that is kept, the report and the viewer. */
#pragma once

#include "cli/inputs.h"
#include "platform/shared_file.h"

/* --output, --summary, --view, --no-source, --quiet */
extern const vp_option vp_destination_options[];

typedef struct {
    const vp_arguments *arguments;
    const char *output; /* NULL if no file is to be kept */
    const vp_format *format;
    bool summary, view;
    bool classic; /* the recording itself is in that format */
    bool direct;  /* the processes write the output themselves */
} vp_destination;

/* Fails if the output could not be written. */
bool vp_destination_plan(vp_destination *self, const vp_arguments *arguments, vp_error *error);
/* Converts and shows the finished recording, as planned. Gives the exit status. */
int vp_destination_deliver(const vp_destination *self, vp_shared_file *recording);
