/* The text format of callgrind, for KCachegrind and callgrind_annotate. */
#pragma once

#include "formats/formats.h"

bool vp_callgrind_write(const vp_profile *profile, const vp_write_options *options,
                        vp_output *output, vp_error *error);
