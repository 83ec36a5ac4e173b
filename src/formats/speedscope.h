/* The file format of speedscope: one sampled profile a thread. */
#pragma once

#include "formats/formats.h"

bool vp_speedscope_write(const vp_profile *profile, const vp_write_options *options,
                         vp_output *output, vp_error *error);
