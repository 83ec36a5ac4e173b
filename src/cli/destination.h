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
    /* Where a converted output goes. Its name is "" if the output is direct, or a descriptor. */
    vp_location location;
    bool displaced; /* the converted output had to take another name */
} vp_destination;

/* Fails if a recording must not replace the file at `output`. */
bool vp_check_recording_output(const vp_arguments *arguments, const char *output, vp_error *error);
/* Fails if the output could not be written, or must not be. */
bool vp_destination_plan(vp_destination *self, const vp_arguments *arguments, vp_error *error);
/* Converts and shows the finished recording, as planned. Gives the exit status. */
int vp_destination_deliver(vp_destination *self, vp_shared_file *recording);
