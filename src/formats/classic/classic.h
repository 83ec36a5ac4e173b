/* The format of the original vmprof. */
#pragma once

#include "formats/formats.h"

/* The format's own mode bits. */
enum {
    VP_CLASSIC_MEMORY = 0x01,
    VP_CLASSIC_LINES = 0x02,
    VP_CLASSIC_NATIVE = 0x04,
    VP_CLASSIC_RPYTHON = 0x08,
    VP_CLASSIC_REAL_TIME = 0x10,
};

/* Writes version 6. Waiting counts only with VP_CLASSIC_REAL_TIME. The period is that of the first
 * process, and if that one ran PyPy, stacks tell JIT frames and have no lines. NULL when memory ran
 * out. */
vp_sink *vp_classic_writer(vp_output *output, unsigned mode);

/* The format's row in the table. */
bool vp_classic_recognise(const uint8_t *bytes, size_t size);
bool vp_classic_read(const uint8_t *bytes, size_t size, vp_sink *sink, vp_error *error);
bool vp_classic_write(const vp_profile *profile, const vp_write_options *options, vp_output *output,
                      vp_error *error);
